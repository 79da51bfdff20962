"""What Claude models accept, whichever provider serves them."""

import re
from typing import Any

from hostler.core import schemas
from hostler.core.cards import Endpoint
from hostler.core.specs import Effort
from hostler.models.dialects.base import Dialect, Json

# Up to 4.5, thinking takes a budget; later models take an effort.
_BUDGETED = re.compile(r"claude-(3|(haiku|sonnet|opus)-4([-.][015])?(?![-.]?\d(?!\d)))")
_BEFORE_4_5 = re.compile(r"claude-(3|(haiku|sonnet|opus)-4([-.][01])?(?![-.]?\d(?!\d)))")
_ADAPTIVE = {"type": "adaptive", "display": "summarized"}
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


def is_recent(model: str) -> bool:
    return is_claude(model) and not _BEFORE_4_5.search(model)


def answer_schema(dialect: Dialect, schema: Json | None) -> Json | None:
    """Claude takes no limits on values, open objects or recursion."""
    if schema is None or not is_recent(dialect.endpoint.model):
        return None
    return dialect.wish("schema", schemas.outline(schema))


def reasoning_fields(dialect: Dialect) -> Json:
    model, choice = dialect.endpoint.model, dialect.choice
    wants_summary = choice.tuning.summary and choice.effort is None
    if wants_summary and is_claude(model) and not _BUDGETED.search(model):
        return {"thinking": _ADAPTIVE} if dialect.wish("summary", True) else {}
    return effort_fields(model, choice.effort, dialect.max_tokens or 0)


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
        "thinking": _ADAPTIVE,
        "output_config": {"effort": "low" if effort == "minimal" else effort},
    }
