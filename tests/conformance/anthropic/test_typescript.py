"""A second implementation of uploads, downloads and the worker."""

import json
import shutil
from pathlib import Path

from tests.support.model import Reply, bash, results_in
from tests.support.server import KEY, clean_environment
from tests.support.tools import OTHER_SDKS, require, run


async def test_files_skills_and_a_worker(client, own, model, tmp_path):
    require((OTHER_SDKS / "node_modules").exists(), "the TypeScript SDK")
    (tmp_path / "node_modules").symlink_to(OTHER_SDKS / "node_modules")
    program = shutil.copy(Path(__file__).with_name("typescript.mjs"), tmp_path)
    mine = await client.beta.environments.create(name="mine", config={"type": "self_hosted"})
    path = f"/v1/oma/environments/{mine.id}/keys"
    key = (await client.post(path, body={"name": "typed"}, cast_to=object))["key"]
    writing = model.play(bash("cd /mnt/session; cp uploads/data.csv outputs"), Reply("Done."))
    working = model.play(bash("pwd; tail -1 skills/greeting/SKILL.md"), Reply("Done."))
    variables = clean_environment(ANTHROPIC_BASE_URL=own.url, ANTHROPIC_API_KEY=KEY)
    arguments = (mine.id, key, writing.prompt, working.prompt)
    printed = await run("node", program, *arguments, env=variables, cwd=tmp_path)

    seen = json.loads(printed.splitlines()[-1])
    assert seen == {"outputs": {"data.csv": "1,2"}, "state": "stopped"}
    assert results_in(working.requests[-1])[0].splitlines() == [str(tmp_path), "Say hello."]
