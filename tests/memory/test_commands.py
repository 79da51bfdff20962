"""hostler memory, as its page shows it."""

import shlex

from tests.cli.harness import Cli, keys_for
from tests.support.model import Reply, bash
from tests.test_docs import example


async def test_the_manuals_commands(tmp_path, model):
    cli = Cli(tmp_path, **keys_for(model))
    (tmp_path / "style.md").write_text("Tabs.\r\n", encoding="utf-16")
    script = model.play(bash("echo Spaces. >/mnt/memory/notes/code/style.md"), Reply("Noted."))
    try:
        printed = []
        for line in example("docs/memory.md", "sh").splitlines():
            words = shlex.split(line, comments=True)[1:]
            printed.append((await cli(*words, *[script.prompt] * (words[0] == "run"))).out)
        assert "/code/style.md" in printed[3] and printed[4] == "Spaces.\n"
        old = printed[5].splitlines()[-1].split()[0]
        assert (await cli("memory", "cat", "notes", old)).out == "Tabs.\r\n"
        await cli("memory", "redact", "notes", old, "--yes")
        await cli("memory", "rm", "notes", "code/style.md")
        history = await cli.json("memory", "history", "notes", "code/style.md")
        assert [one["operation"] for one in history] == ["deleted", "modified"]
    finally:
        await cli.close()
