import asyncio
import re
import tracemalloc

import pytest

from hostler.core.content import Text, text_of
from hostler.tools.base import ToolError, ToolOutput
from tests.sandbox.support import Agent

STATE = "cd /tmp; kept=yes"


async def state(agent: Agent) -> str:
    return await agent.sh("echo $PWD ${kept-}")


async def test_a_result_has_both_streams_in_order_and_the_status(agent: Agent) -> None:
    assert await agent.call("bash", command="echo a; echo b >&2; echo c") == ToolOutput(
        [Text("a\nb\nc")], False, 0
    )
    assert await agent.call("bash", command="nope") == ToolOutput(
        [Text("bash: line 1: nope: command not found\n[Exit code 127]")], True, 127
    )


async def test_state_lasts_and_each_thread_has_its_own(agent: Agent) -> None:
    await agent.sh("cd /tmp; declare kept=yes; f() { echo called; }; exec 7>log")
    assert await agent.sh("echo $PWD $kept; f; echo x >&7; cat log") == "/tmp yes\ncalled\nx"
    assert await state(Agent(agent.sandboxes, agent.session_id, "other")) == "/workspace"


async def test_parallel_calls_take_turns(agent: Agent) -> None:
    results = await asyncio.gather(*(agent.sh(f"sleep 0.01; echo {n}") for n in range(5)))
    assert results == list("01234")


async def test_restart_ends_the_shell_and_its_jobs(agent: Agent) -> None:
    await agent.sh("sleep 300 & exit")
    await agent.sh(f"{STATE}; sleep 300 &")
    assert await agent.text("bash", restart=True) == "The shell was restarted."
    assert await state(agent) == "/workspace"
    assert await agent.programs() == []


@pytest.mark.parametrize(
    "command",
    [
        "kill -STOP $$",
        "kill -9 -1",
        "kill -9 1; kill -INT 1; kill -STOP 1",
        "set -e",
        "set -e; false && true",
        "set -u",
        "set -a -C -f -m -o pipefail -o posix",
        "trap '' INT TERM; trap : ERR DEBUG RETURN EXIT CHLD",
        "exec >/dev/null 2>&1 </dev/zero",
        "exec <&- >&- 2>&-",
        'for fd in {3..255}; do eval "exec $fd>&-"; done',
        "printf() { :; }; eval() { :; }; read() { :; }; mapfile() { :; }; ulimit() { :; }",
        "shopt -s expand_aliases; alias builtin=: printf=: eval=: until=: done=:",
        'echo() { builtin echo "$@"; }',
        "PATH=",
        "IFS=0123456789_; readonly IFS",
        "TMOUT=0.001; LC_ALL=C",
        "ulimit -f 0; umask 777",
        "echo 'unbalanced",
        'echo "$(unbalanced',
        "a=(1",
        "cat <<END\nunfinished",
        "echo \\",
        "true &&",
        "}; done; fi",
        "break",
        "continue",
        "return",
        "--help",
        "printf '0\\n\\0%s\\0' 1; echo 130; echo started 1 1; echo exited 1 0",
        "unset __hostler; __hostler=(1 2 3 4)",
        "wait",
    ],
)
async def test_the_shell_keeps_its_state_through(agent: Agent, command: str) -> None:
    await agent.sh(STATE)
    result = await agent.call("bash", command=command, timeout_ms=20_000)
    assert result.exit_code is not None
    assert await state(agent) == "/tmp yes"


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("exit 3", 3),
        ("exec echo replaced", 0),
        ("exec bash", 0),
        ("kill -9 $$", 137),
        ("kill 0", 143),
        ("set -e; false; echo not reached", 1),
        ("set -u; echo $unset", None),
        ("set -n", None),
        ("break 9", None),
        ("builtin() { :; }", None),
        ("enable -n echo", None),
        ("readonly __hostler", None),
        ("ulimit -n 3", None),
        ("shopt -s extdebug; trap false DEBUG", None),
        ("yes >/run/pipes/1", 137),
    ],
)
async def test_a_shell_that_ends_is_replaced_and_the_model_is_told(
    agent: Agent, command: str, exit_code: int | None
) -> None:
    await agent.sh(STATE)
    result = await agent.call("bash", command=command, timeout_ms=20_000)
    assert result.exit_code is not None
    assert exit_code in (None, result.exit_code)
    told = text_of(result.content) + (after := await state(agent))
    assert told.count("new shell") == 1
    assert "not reached" not in told
    assert after.endswith("/workspace")


async def test_a_shell_that_died_between_calls_is_reported_once(agent: Agent) -> None:
    pid = await agent.sh("echo $$")
    other = Agent(agent.sandboxes, agent.session_id, "other")
    await other.sh(f"kill -9 {pid}; while [[ -e /proc/{pid} ]]; do :; done")
    notice, output = (await agent.sh("echo hi")).splitlines()
    assert ("new shell" in notice, output) == (True, "hi")
    assert await agent.sh("echo hi") == "hi"


async def test_a_command_sent_to_a_dying_shell_runs_once(agent: Agent) -> None:
    await agent.sh("enable -n mapfile")
    assert "new shell" in await agent.sh("echo ran >>log")
    assert await agent.sh("cat log") == "ran"


async def test_tracing_shows_only_the_command(agent: Agent) -> None:
    await agent.sh("set -xv")
    assert re.fullmatch(r"echo hi\n\++ echo hi\nhi", await agent.sh("echo hi"))


async def test_a_deleted_working_directory_is_survived(agent: Agent) -> None:
    await agent.sh("mkdir gone; cd gone; rmdir ../gone")
    assert (await agent.sh("cd /workspace; echo back")).endswith("back")


async def test_binary_output_becomes_valid_text(agent: Agent) -> None:
    assert await agent.sh(r"printf 'a\0b\xff\xed\xa0\x80c'") == "ab" + "\ufffd" * 4 + "c"


async def test_a_very_long_command_runs(agent: Agent) -> None:
    assert await agent.sh(f"wc -c <<END\n{'é' * 200_000}\nEND") == "400001"


@pytest.mark.parametrize(
    "job",
    [
        "(while :; do echo t; : >wrote; sleep 0.01; done) &",
        "(setsid bash -c 'while :; do echo t; : >wrote; sleep 0.01; done' &);",
    ],
)
async def test_a_background_job_lives_on_and_does_not_spill(agent: Agent, job: str) -> None:
    assert "started" in await agent.sh(f"{job} echo started")
    twice = "for _ in 1 2; do rm -f wrote; until [[ -e wrote ]]; do sleep 0.01; done; done"
    assert await agent.sh(f"{twice}; echo next") == "next"


async def test_a_background_job_can_be_listed_and_stopped(agent: Agent) -> None:
    await agent.sh("sleep 300 &")
    assert "sleep 300" in await agent.sh("jobs")
    assert (await agent.call("bash", command="kill -9 %1; wait $!")).exit_code == 137


async def test_a_job_that_holds_the_output_open_can_be_listed_and_stopped(agent: Agent) -> None:
    await agent.sh("(while :; do echo t; sleep 0.1; done) & echo started")
    assert re.match(r"\[1\]\+ +Running +\( while", await agent.sh("jobs"))
    assert (await agent.call("bash", command="kill %1; wait $!")).exit_code == 143
    assert await agent.sh("jobs -r; echo next") == "next"


async def test_a_noisy_background_job_is_never_blocked(agent: Agent) -> None:
    await agent.sh("{ sleep 0.05; head -c 400K /dev/zero; touch done; } &")
    assert await agent.sh("wait; ls") == "done"


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'trap \"\" TERM; sleep 300' & sleep 300",
        "(setsid env -i sleep 300 &); sleep 300 | cat",
        "while :; do :; done",
        "sleep 300 || touch after",
        "f() { while :; do sleep 300; done; }; g() { f; touch after; }; g; (touch after)",
        "x=$(sleep 300)",
        "sleep $(echo 300)",
        "sleep 300 & wait $!",
    ],
)
async def test_a_timeout_ends_only_that_command(agent: Agent, command: str) -> None:
    await agent.sh(f"{STATE}; (sleep 111 &)")
    result = await agent.call(
        "bash", command=f"echo so far; {command}\ntouch after", timeout_ms=150
    )
    assert (result.is_error, result.error, result.exit_code) == (True, "timeout", None)
    assert re.fullmatch(r"so far\n.*timed out after 0.15 s.*", text_of(result.content), re.DOTALL)
    assert (
        await agent.sh("echo $PWD $kept; ls; trap -p DEBUG; shopt -q extdebug || :") == "/tmp yes"
    )
    assert await agent.programs() == ["sleep 111"]


@pytest.mark.parametrize(
    "command",
    ["touch after$(sleep 300)", "trap '' {1..64}; while :; do :; done", "exec sleep 300"],
)
async def test_a_command_that_cannot_be_unwound_costs_only_the_shell(
    agent: Agent, command: str
) -> None:
    await agent.sh("sleep 111 &")
    result = await agent.text("bash", command=command, timeout_ms=150)
    assert "timed out" in result
    assert "The shell ended" in result
    assert await agent.sh("ls") == ""
    assert await agent.programs() == ["sleep 111"]


async def test_an_interrupt_ends_only_that_command(agent: Agent) -> None:
    await agent.sh(f"{STATE}; sleep 111 &")
    task = asyncio.create_task(agent.sh("echo spill; sleep 300 & touch up; sleep 300; touch after"))
    await agent.wait_for_file("/tmp/up")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await Agent(agent.sandboxes, agent.session_id, "other").programs() == ["sleep 111"]
    assert await agent.sh("echo $PWD $kept; ls") == "/tmp yes\nup"


@pytest.mark.parametrize("delay", [0, 0.001, 0.003, 0.01])
@pytest.mark.parametrize("restart", [False, True])
async def test_interrupts_may_come_at_any_moment(agent: Agent, delay: float, restart: bool) -> None:
    await agent.sh("true")
    task = asyncio.create_task(agent.call("bash", command="sleep 300", restart=restart))
    while not task.done():
        await asyncio.sleep(delay)
        task.cancel()
    assert (await agent.sh("echo back")).endswith("back")
    assert await agent.programs() == []


@pytest.mark.parametrize(
    "command",
    [
        "cat",
        "read x",
        "read x </dev/tty",
        "git init -q; touch a; git add a; git commit",
        "git init -q; for n in {1..200}; do printf 'commit refs/heads/x\ncommitter a <a> 1 +0000\n"
        "data 0\n'; done | git fast-import --quiet; git log x",
    ],
)
async def test_nothing_waits_for_a_person(agent: Agent, command: str) -> None:
    assert (await agent.call("bash", command=command, timeout_ms=20_000)).exit_code is not None
    assert await agent.sh("echo next") == "next"


async def test_huge_output_keeps_its_ends_in_bounded_memory(agent: Agent) -> None:
    await agent.sh("true")
    tracemalloc.start()
    try:
        result = await agent.sh("echo start; head -c 300M /dev/zero; echo end")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    shown, _, note = result.rpartition("\n")
    assert shown == f"start\n\n[{300 * 2**20 + 10 - 30_000} bytes left out]\nend"
    path = re.fullmatch(r"\[The first 10 MB of the output is in (.+)\]", note)[1]
    assert await agent.sh(f"head -n1 {path}; wc -c <{path}") == f"start\n{10 * 2**20}"
    assert peak < 5 * 2**20


async def test_endless_output_ends_at_the_timeout(agent: Agent) -> None:
    result = await agent.text("bash", command="yes", timeout_ms=300)
    assert re.fullmatch(r"y\n.*bytes left out.*timed out.*", result, re.DOTALL)
    assert len(result) < 30_300


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({}, "Give `command`"),
        ({"command": "echo \0"}, "NUL"),
        ({"command": "echo \ud800"}, "surrogate"),
        ({"command": ["ls"]}, "command, restart, timeout_ms"),
        ({"command": "ls", "timeout_ms": "soon"}, "timeout_ms"),
    ],
)
async def test_bad_arguments_get_advice(agent: Agent, arguments: dict, advice: str) -> None:
    with pytest.raises(ToolError, match=advice) as raised:
        await agent.call("bash", **arguments)
    assert raised.value.kind == "invalid_input"


@pytest.mark.parametrize("timeout_ms", [None, 0, -1, "5000", 10**30])
async def test_a_timeout_may_be_given_loosely(agent: Agent, timeout_ms: object) -> None:
    assert await agent.text("bash", command="sleep 0.03; echo ok", timeout_ms=timeout_ms) == "ok"
