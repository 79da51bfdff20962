"""What Claude models accept, whichever provider serves them."""

import re
from typing import Any

from hostler.core.cards import Endpoint
from hostler.core.specs import Effort

# Up to 4.5, thinking takes a budget; later models take an effort.
_BUDGETED = re.compile(r"claude-(3|(haiku|sonnet|opus)-4([-.][015])?(?![-.]?\d(?!\d)))")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192}


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def output_limit(endpoint: Endpoint) -> int:
    """Low enough for every model of its generation, and for a small window."""
    model = endpoint.model.lower()
    if not is_claude(model) or re.search(r"claude-3[-.]5", model):
        limit = 8192
    else:
        limit = 4096 if re.search(r"claude-3-[a-z]", model) else 32000
    return min(limit, max(endpoint.context_window // 4, 1)) if endpoint.context_window else limit


def effort_fields(model: str, effort: Effort | None, max_tokens: int) -> dict[str, Any]:
    if effort is None:
        return {}
    if _BUDGETED.search(model):
        budget = min(_BUDGETS.get(effort, 16000), max_tokens // 2)
        if effort == "none" or budget < 1024 or re.search(r"claude-3-(?!7)", model):
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    # Some models cannot turn thinking off, so "none" only stops asking for it.
    if effort == "none":
        return {"output_config": {"effort": "low"}}
    if effort == "xhigh" and re.search(r"-4[-.]6", model):
        effort = "high"
    return {
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "low" if effort == "minimal" else effort},
    }
