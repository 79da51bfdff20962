"""The tools that an agent has, and the permission that each call gets."""

from hostler.core.conversation import Call, ToolDefinition
from hostler.core.records import ToolCall
from hostler.core.specs import AgentSpec, ClientTool, Policy, ToolRule
from hostler.tools import BUILTIN
from hostler.tools.base import Tool


class Toolbox:
    def __init__(self, agent: AgentSpec, has_sandbox: bool) -> None:
        self.agent = agent
        self.definitions: list[ToolDefinition] = []
        self.server_tools: dict[str, Tool] = {}
        self._policies: dict[str, Policy] = {}
        for entry in agent.tools:
            if isinstance(entry, ClientTool):
                self._add(ToolDefinition(entry.name, entry.description, entry.schema), entry.policy)
            elif has_sandbox:
                rules = {rule.name: rule for rule in entry.rules}
                for name, tool in BUILTIN.items():
                    rule = rules.get(name) or ToolRule(name, entry.enabled, entry.policy)
                    if rule.enabled:
                        self.server_tools[name] = tool
                        self._add(tool.definition, rule.policy)

    def _add(self, definition: ToolDefinition, policy: Policy) -> None:
        self.definitions.append(definition)
        self._policies[definition.name] = policy

    def lacks(self, name: str) -> str:
        have = f"The tools are: {', '.join(self._policies)}." if self._policies else "It has none."
        return f"This agent has no tool named {name!r}. {have}"

    def judge(self, call: Call) -> ToolCall:
        """Nothing here can judge a call for the `auto` policy, so that asks a person."""
        policy = self._policies.get(call.name)
        fault = call.fault if policy else self.lacks(call.name)
        return ToolCall(
            name=call.name,
            input=call.input,
            runner="client" if policy and call.name not in self.server_tools else "server",
            permission="deny" if fault else "allow" if policy == "allow" else "ask",
            policy=None if fault else policy,
            provider_id=call.id,
            state=call.state,
            fault=fault,
        )
