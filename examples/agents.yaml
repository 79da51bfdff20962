# hostler apply -f examples/agents.yaml
type: environment
name: offline
description: A sandbox with no network
config:
  type: cloud
  networking: {type: limited, allowed_hosts: []}
---
type: agent
name: careful-coder
description: Asks before it runs a command
model: claude-sonnet-5-6
system: |
  You fix bugs with the smallest change that works.
  Run the tests before you answer.
tools:
  - type: agent_toolset_20260401
    configs:
      - name: bash
        permission_policy: {type: always_ask}
_oma:
  tools: [plan, apply_patch]
  approvals: {allow: ["git status", "git diff *"]}
  budget: {cost_usd: 5}
metadata:
  team: platform
