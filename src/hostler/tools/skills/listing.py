"""What the system prompt says of skills, in each `skill_mount` mode."""

from collections.abc import Sequence
from typing import NamedTuple

from hostler.core.skills import Mounting
from hostler.tools.skills.library import Skill

# Shares of the window, so that no number of skills leaves the model without room to work.
MOST_WHOLE = 0.5  # for bodies in the inline mode
MOST_ALWAYS = 0.15  # for bodies in the others
MOST_LISTED = 0.2
_BYTES_PER_TOKEN = 4
_OPENING = "# Skills\nA skill holds the instructions, and often the files, for one kind of task."


class Listing(NamedTuple):
    text: str = ""
    loads: bool = False  # whether the model needs the tool that loads a skill
    searches: bool = False
    too_long: Sequence[str] = ()  # those that should have been shown whole


def room_in(window: int, share: float) -> int:
    """In bytes."""
    return int(window * share * _BYTES_PER_TOKEN)


def fitting(texts: Sequence[str], room: int) -> list[bool]:
    """Earlier ones come first, but one that is too long does not shut out the rest."""
    fits = []
    for text in texts:
        fits.append((size := len(text.encode()) + 1) <= room)
        room -= size * fits[-1]
    return fits


def entry(skill: Skill, longest: int, with_path: bool) -> str:
    description = skill.header.description
    if len(description) > longest:
        description = description[: longest - 1] + "…"
    return f"- {skill.name}: {description}" + (f" ({skill.path})" if with_path else "")


def listing(
    skills: Sequence[Skill], mounting: Mounting, window: int, reads: bool, names: tuple[str, str]
) -> Listing:
    """`reads` is whether the model can read files. `names` are the loader's and the search's."""
    mode, inline = mounting.skill_mount, mounting.skill_mount == "inline"
    skills = [skill for skill in skills if not skill.header.unlisted]
    if not skills:
        return Listing()
    wanted = [skill for skill in skills if inline or skill.header.always]
    room = room_in(window, MOST_WHOLE if inline else MOST_ALWAYS)
    fits = fitting(bodies := [skill.whole() for skill in wanted], room)
    whole = {skill.name: body for skill, body, fit in zip(wanted, bodies, fits, strict=True) if fit}

    rest, by_tool = (
        [skill for skill in skills if skill.name not in whole],
        mode == "tool" or not reads,
    )
    entries = [entry(skill, mounting.skill_description_max_chars, not by_tool) for skill in rest]
    room = room_in(window, mounting.skill_list_budget if mode == "budgeted" else MOST_LISTED)
    shown = [line for line, fit in zip(entries, fitting(entries, room), strict=True) if fit]

    parts = [_OPENING]
    if whole:
        parts += ["Follow these where they apply:", *whole.values()]
    if rest:
        how = f"load it with the `{names[0]}` tool" if by_tool else "read its file"
        parts.append(f"When a task matches a skill below, first {how}, then follow it.")
        parts += shown
    if hidden := len(rest) - len(shown):
        parts.append(f"Skills that are not listed: {hidden}. Find them with `{names[1]}`.")
    has_files = any(skill.version and skill.version.files > 1 for skill in skills)
    if any(skill.path for skill in skills) and reads:
        parts.append("Relative paths in a skill start at its folder.")
    elif has_files:
        parts.append(f"Read a skill's other files with `{names[0]}`.")
    return Listing(
        "\n".join(parts),
        loads=by_tool and bool(rest or (has_files and not reads)),
        searches=bool(hidden),
        too_long=[skill.name for skill in wanted if skill.name not in whole],
    )
