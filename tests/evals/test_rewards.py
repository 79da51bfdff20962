"""What a trial scores, what an agent cannot do about it, and what is not its fault."""

import secrets

import pytest

from hostler.core.cases import Exact
from hostler.evals import matching
from hostler.evals.verifier import reward_in
from tests.evals.support import counts, outcomes
from tests.support.grading import Graded, heard, verdict
from tests.support.model import Fault, Reply, bash, results_in, user_texts_in
from tests.support.people import ok
from tests.support.scripts import call

DONE = Reply("Done.")


@pytest.fixture
def case(model):
    """A case, with what the model does in it."""
    return lambda name, *answers, **fields: (
        {"name": name, "prompt": model.play(*answers).prompt} | fields
    )


@pytest.mark.parametrize(
    ("match", "wanted", "right", "wrong"),
    [
        ("text", "Paris", ["paris", " **Paris.** ", "`PARIS`"], ["Paris, France", "", "Pari"]),
        ("text", "\u201cParis\u201d", ["Paris", "\u2018Paris\u2019"], ["Pari"]),
        ("text", "O'Brien-Ng", ["O\u2019Brien\u2011Ng"], ["OBrien-Ng"]),
        ("contains", "can\u2019t", ["I can't."], ["I can."]),
        ("text", "1.10", ["1.10"], ["1.1", "110"]),
        ("text", "-5", ["\u22125"], ["5"]),
        ("contains", "42", ["It is 42.", "(42)"], ["142", "42.5", "3.42", "42,000", "-42"]),
        ("number", "1234.5", ["So 1,234.50 m", "3 + x = 1234.54"], ["1234.5, or 7", "1234.6"]),
        ("number", "-3", ["x = -3.0"], ["3", "-3.2", "none"]),
        ("number", "0", ["0", "0.0"], ["0.4", "10"]),
    ],
)
def test_matching(match, wanted, right, wrong):
    reward = Exact([wanted], match)

    assert [one for one in right + wrong if matching.matches(reward, one)] == right


def test_what_a_reward_file_may_hold():
    good = {"1\r\n": 1, " 0.25": 0.25, '{"reward": 0.5, "log": "x"}': 0.5, '{"a": 1, "b": 0}': 0.5}
    bad = dict.fromkeys(["", "nan", "2", "-1", "yes", "{}", '{"reward": "1"}', "[1]"])

    assert {text: reward_in(text) for text in good | bad} == good | bad


async def test_exact_answers(evals, case):
    write = bash("echo 7 >out.txt")
    report = await evals.run(
        case("right", Reply("42"), answer=42),
        case("wrong", Reply("41"), answer=42),
        case("either", Reply("NYC"), answer=["New York", "NYC"]),
        case("marked", Reply("Not 1. Final answer: 2"), answer=2, marker="FINAL ANSWER:"),
        case("pattern", Reply("id ab-12"), answer=r"[a-z]+-\d+$", match="regex"),
        case("said too early", bash("true", text="42"), DONE, answer=42),
        case("file", write, DONE, answer=7, answer_file="out.txt"),
        case("no file", Reply("7"), answer=7, answer_file="out.txt"),
    )

    failed = {name for name, outcome in outcomes(report).items() if outcome == "failed"}
    assert failed == {"wrong", "said too early", "no file"}
    assert counts(report) == {"passed": 5, "failed": 3}
    assert "Wanted '42', and got '41'." in report["explanations"].values()


async def test_a_script_judges_the_files_and_the_answer(evals, case):
    given = {"files": {"in/a.txt": "one\n"}, "setup": "echo two >>in/a.txt"}
    check = {"run": 'cmp out "$EVAL_FILES/want"\ngrep -q Done "$EVAL_ANSWER"'}
    given["check"] = check | {"files": {"want": "two\none\n"}}
    half = {"run": "echo 0.5 >$EVAL_FILES/score", "reward_files": ["score"]}
    report = await evals.run(
        case("right", bash("tac in/a.txt >out"), DONE, **given),
        case("first line fails", bash("cat in/a.txt >out"), DONE, **given),
        case("half", DONE, check=half),
        case("half is enough", DONE, check=half, pass_at=0.5),
    )

    scored = [(one["status"], one["reward"]) for one in report["trials"]]
    assert scored == [("passed", 1), ("failed", 0), ("failed", 0.5), ("passed", 0.5)]


async def test_each_message_starts_a_turn(evals, model):
    first, second = model.play(Reply("1")), model.play(Reply("2"))
    report = await evals.run({"messages": [first.prompt, second.prompt], "answer": 2})

    assert counts(report) == {"passed": 1}
    assert user_texts_in(second.requests[0]) == [first.prompt, second.prompt]


async def test_a_mix_with_a_rubric(evals, model, http):
    rubric, work = f"It is polite ({secrets.token_hex(8)})", [bash("echo kind >a"), Reply("41")]
    graded = Graded(
        model, work, [call("read", file_path="a"), verdict("satisfied", "Very polite.")]
    )
    parts = {"answer": 42, "check": "test -s a", "rubric": {"text": rubric, "weight": 2}}
    report = await evals.run({"prompt": graded.prompt, **parts}, grader_model="mock-chat")

    (trial,) = report["trials"]
    score = await evals.reward(trial)
    assert (trial["status"], trial["reward"], score["value"]) == ("failed", 0.75, 0.75)
    assert [one["value"] for one in score["parts"]] == [0, 1, 1]
    assert "Very polite." in score["explanation"]
    asked = graded.grading[-1]
    assert (asked["model"], "kind" in results_in(asked)[0]) == ("mock-chat", True)
    assert rubric in heard(asked)
    assert "41" in heard(asked)
    log = await http.get(f"/v1/oma/sessions/{trial['session_id']}/events?include_hidden=true")
    assert rubric not in log.text + str(graded.asked)
    assert report["run"]["usage"]["cost"] > trial["usage"]["cost"] > 0


async def test_a_grader_that_refuses_and_one_that_breaks(evals, model):
    answers = {"no": verdict("needs_revision"), "broken": Fault(401)}
    graded = {name: Graded(model, [DONE], answer) for name, answer in answers.items()}
    report = await evals.run(
        *({"name": name, "prompt": one.prompt, "rubric": "Good."} for name, one in graded.items())
    )

    assert outcomes(report) == {"no": "failed", "broken": "grader"}
    assert len(graded["no"].asked) == 1  # its work is not sent back


async def test_the_agent_sees_nothing_of_the_reward_or_the_solution(evals, model, http):
    secret, shown = secrets.token_hex(8), secrets.token_hex(8)
    places = "/workspace /home /tmp /mnt /run /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    look = f"grep -rahoE '{secret[:8]}.{{8}}|{shown[:8]}.{{8}}' {places} 2>/dev/null; true"
    script = model.play(bash(f"echo {look!r} >/dev/null; {look}"), DONE)
    hidden = {"run": f": {secret}", "files": {"key": secret}, "variables": {"KEY": secret}}
    given = {"prompt": script.prompt, "files": {"seen": shown}, "answer": secret}
    given |= {"check": hidden, "solution": hidden, "metadata": {"answer": secret}}
    report = await evals.run(given, trials=2, concurrency=1)  # the second follows a verifier

    session = f"/v1/oma/sessions/{report['trials'][1]['session_id']}"
    stored = [(await http.get(session + end)).text for end in ("", "/events", "/files")]
    assert (len(script.requests), shown in results_in(script.requests[-1])[0]) == (4, True)
    assert secret not in str(script.requests) + str(stored)


async def test_the_agent_cannot_forge_the_verdict(evals, case):
    score = "/tmp/hostler-eval/score"
    forge = f"mkdir -p /tmp/hostler-eval; while echo 1 >{score}; do sleep 0.01; done"
    honest = {"run": f"echo 0 >{score}; sleep 0.1", "reward_files": [score]}
    unless_there = {"run": "[[ -e score ]] || echo 0 >score", "reward_files": ["/workspace/score"]}
    shadow = "mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/cmp"
    profile = "echo 'exit 0' | tee ~/.bashrc ~/.profile ~/.bash_profile; export BASH_ENV=~/.bashrc"
    replace = "echo b >want; echo b >out; chmod a-w want"
    hidden = {"run": "cmp want out", "files": {"/workspace/want": "a\n"}}
    report = await evals.run(
        case("a process", bash(f"({forge}) >/dev/null 2>&1 &"), DONE, check=honest),
        case("a reward file", bash("echo 1 >score"), DONE, check=unless_there),
        case("a command", bash(shadow), DONE, check='PATH="$HOME/.local/bin:$PATH"; cmp a b'),
        case("a profile", bash(profile), DONE, check="bash -lc false"),
        case("the check's file", bash(replace), DONE, check=hidden),
        # An error would leave the trial out of the pass rate, and give it another try.
        case("a status", bash("echo exit 99 >x"), DONE, check="bash x"),
        case("a hang", bash("echo sleep 99 >x"), DONE, check={"run": "bash x", "seconds": 0.2}),
    )

    assert set(outcomes(report).values()) == {"failed"}, outcomes(report)


async def test_errors_are_not_wrong_answers(evals, case):
    report = await evals.run(
        case("right", Reply("1"), answer=1),
        case("wrong", Reply("2"), answer=1),
        case("refuses", Reply("No.", stop="refusal"), answer=1),
        case("own bad script", bash("echo nosuch >x"), DONE, check="bash x"),
        case("outage", Fault(401, "The key was revoked"), answer=1),
        case("set-up", DONE, setup="echo no disk >&2; false", answer=1),
        case("typo", DONE, check="grpe a b"),
        case("gives up", DONE, check="exit 99"),
        case("no score", DONE, check={"run": "true", "reward_files": ["score"]}),
    )

    assert outcomes(report) == {
        "right": "passed",
        **dict.fromkeys(("wrong", "refuses", "own bad script"), "failed"),
        "outage": "model",
        "set-up": "setup",
        **dict.fromkeys(("typo", "gives up", "no score"), "verifier"),
    }
    assert report["errors"] == {"model": 1, "setup": 1, "verifier": 3}
    assert report["figures"]["pass_rate"]["value"] == 0.25
    why = {one["case"]: one["error"]["message"] for one in report["trials"] if one["error"]}
    assert "The key was revoked" in why["outage"]
    assert "no disk" in why["set-up"]


async def test_work_is_scored_as_it_stands_when_time_is_up(evals, case):
    report = await evals.run(case("slow", bash("sleep 600"), check="true", seconds=0.3))

    assert (counts(report), report["timeouts"]) == ({"passed": 1}, 1)


async def test_nobody_answers_an_agent(evals, model, case):
    asks = model.play(call("ask_human", question="Which?"), Reply("1"))
    tools = [
        {"type": "custom", "name": "dial", "description": "x", "input_schema": {"type": "object"}}
    ]
    agent = await evals.agent(tools=tools, _oma={"tools": ["ask_human"]})
    question = {"name": "question", "prompt": asks.prompt, "answer": 1}
    report = await evals.run(question, case("client", call("dial"), answer=1), agent=agent)

    assert outcomes(report) == {"question": "passed", "client": "session"}
    assert "Nobody is here" in results_in(asks.requests[1])[0]


async def test_the_oracle_and_the_agent_that_does_nothing(evals):
    suite = await evals.suite(
        {"name": "said", "prompt": "?", "answer": 4},
        {"name": "printed", "prompt": "?", "answer": 4, "solution": "echo $((2 + 2))"},
        {"name": "written", "messages": ["?", "!"], "check": "test -e a", "solution": "touch a"},
        {"name": "unsolved", "prompt": "?", "check": "test -e a"},
        {"name": "later", "prompt": "?", "answer": 1, "skip": "It needs a GPU."},
    )
    oracle, nothing = [await evals.run(suite=suite, control=one) for one in ("oracle", "nothing")]

    assert [*outcomes(oracle).values()] == ["passed", "passed", "passed", "setup"]
    assert (counts(nothing), nothing["skipped"]) == ({"failed": 4}, {"later": "It needs a GPU."})


async def test_a_reward_given_by_hand(evals, http):
    report = await evals.run({"prompt": "?", "answer": 1}, control="oracle")
    path = f"/v1/oma/sessions/{report['trials'][0]['session_id']}/reward"
    ok(await http.post(path, json={"value": -2.5, "explanation": "Rude."}))

    assert ok(await http.get(path))["value"] == -2.5
    assert ok(await http.get(f"{path}s"))["data"] == [ok(await http.get(path))]
    assert (await evals.finish(report["run"]["id"]))["figures"] == report["figures"]
    ok(await http.delete(path))
    assert (await http.get(path)).status_code == 404
    assert ok(await http.get(f"{path}s"))["data"] == []
