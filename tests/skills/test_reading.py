import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hostler.core.errors import HostlerError, Invalid
from hostler.core.skill_files import packages_in
from hostler.core.skill_text import read_skill
from hostler.core.skills import Header
from hostler.tools.skills.library import Skill
from hostler.tools.skills.triggers import triggered
from tests.skills.making import skill_md, zip_of


def header(text):
    return read_skill(f"---\n{text}\n---\nBody".encode(), "Folder Name").header


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(encoding, ending):
    text = "\n" + skill_md("café", "Brews.", "One\n\n---\nTwo", triggers="\n  - no\n  - 3.10")
    skill = read_skill(text.replace("\n", ending).encode(encoding), "")

    assert skill[:2] == (Header("café", "Brews.", ("no", "3.10")), "One\n\n---\nTwo")


@pytest.mark.parametrize(
    "description",
    ["Use when: deploying", "Fixes #12 too", "[beta] Ships", "[TODO]", '"A" or "B"', "@you, *now*"],
)
def test_a_bare_description_is_taken_whole(description):
    found = header(f"Description: {description}\ntriggers: a b, c")
    assert found == Header("folder-name", description, ("a b", "c"))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("# Title\n---\nname: a\n---\n", "must open the file"),
        ("name: a\ndescription: b\n", "must open the file"),
        ("```yaml\n---\nname: a\n---\n```", "must open the file"),
        ("---\nname: a\nname: b\n---\nx", "`name` twice"),
        ("---\nname = a\n---\nx", "field: value"),
        ("---\nname: [a]\n---\nx", "must be text"),
        ("---\ntriggers: [a, b\n---\nx", "`triggers`.* not valid YAML"),
        ("---\ntriggers:\n- #ship\n---\nx", "Quote one"),
        ("---\ntriggers: " + "[" * 600 + "\n---\nx", "not valid YAML"),
        ("", "neither"),
    ],
)
def test_faults_are_named(text, fault):
    with pytest.raises(Invalid, match=fault):
        read_skill(text.encode(), "a")


@given(st.text("ab :#'\"-[]{}|>\n\\é*&", min_size=1).filter(str.strip), st.sampled_from("'\"|> "))
def test_what_a_yaml_library_writes_is_read_back(description, style):
    text = yaml.safe_dump({"description": description}, default_style=style.strip() or None)
    assert header(text).description == " ".join(description.split())


@given(st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_zip_is_refused_or_read(at, noise):
    archive = zip_of({"a/SKILL.md": skill_md("a"), "a/b": "c"})
    with contextlib.suppress(HostlerError):
        packages, _ = packages_in(archive[:at] + noise + archive[at + len(noise) :])
        assert {package.text.instructions for package in packages} <= {"Say hello."}


@pytest.mark.parametrize(
    ("trigger", "message", "fires"),
    [
        ("git", "Use GIT.", True),
        ("git", "digit github git_hub", False),
        ("c++", "in C++, please", True),
        ("/fix", "see src/fix", False),
        ("docker", "使用docker部署", True),
        ("部署", "使用docker部署", True),
        ("café", "cafe\u0301 open", True),
    ],
)
def test_triggers(trigger, message, fires):
    assert bool(triggered([Skill(Header("s", "", (trigger,)), "", None)], message)) == fires
