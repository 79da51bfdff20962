"""Which skills a message calls for."""

import re
import unicodedata
from collections.abc import Iterable

from hostler.tools.skills.library import Skill

# A character of a word. Thai, Japanese and Chinese put no spaces around words, so theirs are not.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_WORD = re.compile(f"{_LETTER}+")


def triggered(skills: Iterable[Skill], message: str) -> list[Skill]:
    """By a trigger as a whole word or phrase in any case, or by `/name` at its start."""
    text = _plain(message)
    words, first = set(_WORD.findall(text)), text.partition(" ")[0].rstrip(":,.")
    return [
        skill
        for skill in skills
        if first == _plain(f"/{skill.name}")
        or any(_occurs(_plain(trigger), text, words) for trigger in skill.header.triggers)
    ]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _occurs(trigger: str, text: str, words: set[str]) -> bool:
    if not (trigger and words.issuperset(_WORD.findall(trigger))):
        return False
    before = f"(?<!{_LETTER})" if _WORD.match(trigger[0]) or trigger[0] == "/" else ""
    after = f"(?!{_LETTER})" if _WORD.match(trigger[-1]) else ""
    return bool(re.search(before + re.escape(trigger) + after, text))
