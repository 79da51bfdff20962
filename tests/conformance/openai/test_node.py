"""A second implementation of the stream and its wrappers."""

import json
import shutil
from pathlib import Path

from tests.conformance.openai.api import NODE_SDK
from tests.mcp_client.support import use
from tests.support.model import Reply, results_in
from tests.support.server import KEY, clean_environment
from tests.support.tools import require, run


async def test_turns_with_a_function_call(served, model, tmp_path):
    require(NODE_SDK.exists(), "OpenAI's Node SDK")
    (tmp_path / "node_modules").symlink_to(NODE_SDK.parent)
    program = shutil.copy(Path(__file__).with_name("node.mjs"), tmp_path)
    scripts = [model.play(use("lookup", q=word), Reply(f"No {word}.")) for word in ("hay", "oats")]
    variables = clean_environment(OPENAI_BASE_URL=f"{served.url}/openai/v1", OPENAI_API_KEY=KEY)
    printed = await run("node", program, *(one.prompt for one in scripts), env=variables)

    turn = ["message", "function_call", "function_call_output", "message"]
    assert json.loads(printed.splitlines()[-1]) == {"answer": "No oats.", "items": turn * 2}
    assert results_in(scripts[1].requests[-1]) == ["by hand: hay", "by handler: oats"]
