import asyncio
from pathlib import Path

import pytest
from msgspec.structs import replace

from hostler.core.content import text_of
from hostler.sandbox.base import SandboxUnavailable
from hostler.sandbox.python import PYTHON
from tests.sandbox.support import Agent, back_end, eventually, inits

STATE = "import ctypes, os, signal, subprocess, sys, time; kept = 7"


async def py(agent: Agent, code: str, **arguments: object) -> str:
    return await agent.text("python", code=code, **{"timeout_ms": 30_000} | arguments)


async def test_state_lasts_and_a_final_expression_is_shown(agent: Agent) -> None:
    assert await py(agent, "def twice(x):\n    return 2 * x\nword = 'é'") == ""
    assert await py(agent, "print(word)\ntwice(word)") == "é\n'éé'"
    assert await py(agent, "len(_)") == "2"
    assert "NameError" in await py(Agent(agent.sandboxes, agent.session_id, "other"), "word")
    assert await agent.text("python", restart=True) == "The interpreter was restarted."
    assert await py(agent, "'word' in dir(), __name__") == "(False, '__main__')"


async def test_a_traceback_is_an_error_that_shows_only_the_code(agent: Agent) -> None:
    await py(agent, "def f():\n    raise ValueError('no')")
    result = await agent.call("python", code="print('before')\nf()")
    assert (result.is_error, result.error) == (True, "failed")
    assert text_of(result.content).splitlines() == [
        "before",
        "Traceback (most recent call last):",
        '  File "<call 2>", line 2, in <module>',
        "    f()",
        '  File "<call 1>", line 2, in f',
        "    raise ValueError('no')",
        "ValueError: no",
        "[Exit code 1]",
    ]


async def test_children_and_c_code_are_heard_in_order(agent: Agent) -> None:
    code = "print(1); os.system('echo 2 >&2; cat'); ctypes.CDLL(None).puts(b'3'); sys.stdin.read()"
    assert await py(agent, f"{STATE}; {code}") == "1\n2\n3\n''"


async def test_workspace_modules_can_be_imported_and_break_nothing(agent: Agent) -> None:
    await agent.sh("echo 'x = 3' >mine.py; echo 1/0 | tee ast.py signal.py typing.py")
    assert await py(agent, "import mine; mine.x") == "3"


async def test_what_the_code_defines_can_be_sent_to_other_processes(agent: Agent) -> None:
    code = (
        "import multiprocessing as m\ndef f(x): return -x\nwith m.get_context('fork').Pool(2) as p:"
    )
    assert await py(agent, f"{code}\n    print(p.map(f, [1, 2]))") == "[-1, -2]"


@pytest.mark.parametrize(
    "code",
    [
        "def broken(:",
        "input()",
        "exit()",
        "sys.exit('bye')",
        "sys.exit(3)",
        "os.closerange(0, 1000)",
        "sys.stdout.close(); sys.stderr = None; 1 / 0",
        "os.fork()",
        "def f(): f()\nf()",
        "print('\\ud800'); os.write(1, b'\\xff')",
        "import builtins; builtins.open = builtins.print = os.dup2 = None",
        "class A:\n    def __repr__(self): raise KeyError\nA()",
        "subprocess.Popen('while :; do echo t; sleep 0.01; done', shell=True)",
        "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
    ],
)
async def test_state_is_kept_through(agent: Agent, code: str) -> None:
    await py(agent, STATE)
    assert (await agent.call("python", code=code, timeout_ms=30_000)).exit_code is not None
    assert await py(agent, "time.sleep(0.02); kept") == "7"


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "time.sleep(300)",
        "os.system('sleep 300'); time.sleep(300)",
        "subprocess.run(['sleep', '300'], start_new_session=True)",
        "while True: print('y' * 1000)",
    ],
)
async def test_a_timeout_keeps_the_state_and_earlier_children(agent: Agent, code: str) -> None:
    await py(agent, f"{STATE}; child = subprocess.Popen(['sleep', '111'])")
    result = await agent.call("python", code=code, timeout_ms=200)
    assert (result.is_error, result.error) == (True, "timeout")
    assert len(text_of(result.content)) < 30_300
    assert await py(agent, "kept") == "7"
    assert [each for each in await agent.programs() if each.startswith("sleep")] == ["sleep 111"]


async def test_an_interrupt_keeps_the_state(agent: Agent) -> None:
    task = asyncio.create_task(py(agent, f"{STATE}; os.mkdir('up'); time.sleep(300)"))
    await agent.wait_for_file("up")
    task.cancel()
    await asyncio.wait([task])
    assert await py(agent, "kept") == "7"


@pytest.mark.parametrize(
    ("code", "timeout_ms"),
    [
        ("os._exit(0)", 30_000),
        ("ctypes.string_at(0)", 30_000),
        ("os.execvp('true', ['true'])", 30_000),
        ("signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(300)", 200),
    ],
)
async def test_lost_state_is_reported_once(agent: Agent, code: str, timeout_ms: int) -> None:
    await py(agent, STATE)
    assert "The interpreter ended" in await py(agent, code, timeout_ms=timeout_ms)
    assert await py(agent, "'kept' in dir()") == "False"


async def test_long_output_is_saved(agent: Agent) -> None:
    path = (await py(agent, "'x' * 100_000")).rpartition(" ")[2].rstrip("]")
    assert await agent.get(path) == b"'" + b"x" * 100_000 + b"'\n"


async def test_a_missing_interpreter_is_named(agent: Agent) -> None:
    shell = (await agent.sandbox()).shell("main", replace(PYTHON, program="python0"))
    with pytest.raises(SandboxUnavailable, match="The sandbox has no python0"):
        await shell.run("1", 30)


async def test_an_idle_interpreter_does_not_keep_its_sandbox(tmp_path: Path) -> None:
    async with back_end(tmp_path, sandbox_idle_seconds=0.3) as sandboxes:
        await py(agent := Agent(sandboxes), f"{STATE}; unreaped = subprocess.Popen(['true'])")
        await eventually(lambda: not inits(tmp_path))
        notice, value = (await py(agent, "'kept' in dir()")).splitlines()
        assert ("new interpreter" in notice, value) == (True, "False")
