"""Skills, as an agent names them."""

from typing import Literal

from hostler.core.content import Strict


class SkillChoice(Strict):
    skill_id: str
    version: str = "latest"
    source: Literal["custom", "anthropic"] = "custom"
