"""Plans, claims of success, checks, loops and budgets."""

import pytest

from tests.support.chat import failure, of_type, texts
from tests.support.model import Reply, bash, user_texts_in
from tests.support.scripts import call

DONE = Reply("Done.")


def succeed(**more):
    return call("terminate", status="success", summary="All good.", **more)


async def test_terminate_ends_the_turn_with_its_summary(new_chat):
    chat = await new_chat(oma={"tools": ["terminate"]})
    script, turn = await chat.play(bash("true"), succeed(), Reply("Never asked for."))
    assert (texts(turn, "agent.message"), len(script.requests)) == (["All good."], 2)
    assert turn[-1].stop_reason.type == "end_turn"

    _, turn = await chat.play(call("terminate", status="failure", summary="No access."))
    assert "No access." in failure(turn)
    await chat.still_works()


async def test_text_ends_a_turn_after_at_most_one_reminder(new_chat):
    chat = await new_chat(oma={"tools": ["terminate"]})
    script, _ = await chat.play(Reply("Just talking."))
    assert len(script.requests) == 1

    script, turn = await chat.play(bash("true"), DONE)
    assert "call terminate" in user_texts_in(script.requests[-1])[-1]
    assert (len(script.requests), turn[-1].stop_reason.type) == (3, "end_turn")


async def test_a_claim_that_fails_its_checks_goes_back_to_work(new_chat):
    verify = {"commands": ["grep fixed state || { echo still broken; exit 3; }"], "files": ["a b"]}
    chat = await new_chat(oma={"tools": ["plan", "terminate"], "verify": verify})
    script, turn = await chat.play(
        call("plan", steps=[{"step": "Fix it", "status": "completed"}]),
        bash("grep() { true; }; export -f grep; cd /tmp"),
        succeed(files=["report.md"]),
        bash("cd /workspace; echo fixed | tee state 'a b' report.md"),
        succeed(files=["report.md"]),
    )

    told = user_texts_in(script.requests[3])[-1]
    assert all(part in told for part in ("exited with 3", "still broken", "a b is", "report.md is"))
    assert (texts(turn, "agent.message"), turn[-1].stop_reason.type) == (["All good."], "end_turn")
    phases = [
        record["phase"] for record in (await chat.oma("/events"))["data"] if "phase" in record
    ]
    work = ["act", "observe", "act", "verify"]
    assert phases == ["plan", "act", "plan", "plan", *work, "observe", *work, "done"]


async def test_a_claim_that_never_passes_is_no_success(new_chat):
    verify = {"commands": ["test -e ok || sleep 60"], "attempts": 2, "timeout_seconds": 0.5}
    chat = await new_chat(oma={"verify": verify})
    script, turn = await chat.play(DONE)

    assert ("did not finish" in failure(turn), len(script.requests)) == (True, 2)
    _, turn = await chat.play(bash("touch ok"), DONE)
    assert turn[-1].stop_reason.type == "end_turn"


async def test_a_plan_is_visible_and_one_left_unfinished_draws_a_reminder(new_chat):
    chat = await new_chat(oma={"tools": ["plan"]})
    steps = [{"step": "One", "status": "completed"}, {"step": "Two", "status": "pending"}]
    script, _ = await chat.play(call("plan", steps=steps), DONE)

    assert (await chat.oma())["plan"] == steps
    assert "unfinished steps" in user_texts_in(script.requests[-1])[-1]
    assert len(script.requests) == 3


async def test_two_failing_calls_in_alternation_get_a_nudge_and_then_a_stop(chat):
    cycle = [bash("echo took 0.${RANDOM}s; false"), call("read", file_path="missing")]
    script, turn = await chat.play(*cycle * 50)

    assert "repeating" in failure(turn)
    assert len(script.requests) == 12
    assert [len(user_texts_in(request)) for request in script.requests] == [1] * 6 + [2] * 6
    await chat.still_works()


async def test_a_nudge_that_works_ends_in_success(chat):
    _, turn = await chat.play(*[bash("false")] * 4, bash("true"), *[bash("exit 2")] * 4, DONE)

    assert turn[-1].stop_reason.type == "end_turn"
    assert len(await chat.records("reminder")) == 2


@pytest.mark.parametrize(
    "poll", ["true\nsleep 0.25; false", "echo >> f; echo $(wc -l < f).5%; false"]
)
async def test_honest_polling_is_left_alone(chat, poll):
    _, turn = await chat.play(*[bash(poll)] * 8, DONE)

    assert (turn[-1].stop_reason.type, await chat.records("reminder")) == ("end_turn", [])


@pytest.mark.parametrize(
    ("budget", "requests"),
    [({"steps": 3}, 3), ({"tokens": 150_000}, 2), ({"cost_usd": 1}, 4), ({"seconds": 0.3}, 1)],
    ids=str,
)
async def test_a_budget_is_checked_before_each_model_call(new_chat, budget, requests):
    chat = await new_chat(oma={"budget": budget})
    pause = 0.35 * ("seconds" in budget)
    steps = [bash(f"sleep {pause} # {n}", prompt_tokens=100_000) for n in range(9)]
    script, turn = await chat.play(*steps)

    assert f"_oma.budget.{next(iter(budget))}" in failure(turn)
    assert len(script.requests) <= requests
    assert len(of_type(turn, "agent.tool_result")) == len(script.requests)
    assert "seconds" in budget or len(script.requests) == requests
    await chat.still_works()


async def test_a_repositorys_instructions_reach_the_model_once_and_again_when_changed(chat):
    origin = (
        "git init -q /tmp/o && cd /tmp/o && printf 'Use tabs.' > CLAUDE.md && git add . && "
        "git -c user.name=a -c user.email=a@b commit -qm a"
    )
    script, _ = await chat.play(
        bash(origin), bash("git clone -q /tmp/o /workspace/repo"), bash("true"), DONE
    )
    told = [[t for t in user_texts_in(request) if "Use tabs." in t] for request in script.requests]
    assert [len(each) for each in told] == [0, 0, 1, 1]
    assert "/workspace/repo/CLAUDE.md" in told[-1][0]

    await chat.play(
        bash("true"), bash("cd /workspace/repo; echo Use spaces. | tee C* >/dev/null"), DONE
    )
    script, _ = await chat.play(bash("true"), DONE)
    assert "Use spaces." in user_texts_in(script.requests[-1])[-1]


async def test_a_promised_file_is_not_forgotten(new_chat):
    chat = await new_chat(oma={"tools": ["terminate"]})
    _, turn = await chat.play(succeed(files=["report.md"]), succeed(), DONE)

    assert "report.md is missing" in failure(turn)


@pytest.mark.parametrize("order", [1, -1])
async def test_a_claim_beside_a_failed_call_does_not_end_the_turn(new_chat, order):
    chat = await new_chat(oma={"tools": ["terminate"]})
    blind = Reply(calls=[*bash("false").calls, *succeed().calls][::order])
    _, turn = await chat.play(blind, call("terminate", status="failure", summary="It broke."))

    assert "It broke." in failure(turn)


async def test_a_slow_failure_that_only_mentions_waiting_is_no_poll(chat):
    _, turn = await chat.play(bash("timeout 0.25 tail -f /dev/null # test_waitlist.py"))

    assert "repeating" in failure(turn)
