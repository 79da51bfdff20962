"""Rubrics and budgets on the command line."""

import pytest

from tests.cli.harness import Cli
from tests.outcomes.test_budgets import COSTLY
from tests.support.grading import RUBRIC, Graded, heard, verdict
from tests.support.model import Reply, bash
from tests.support.scripts import call


@pytest.fixture
def cli(server):
    (server.folder / "rubric.md").write_text(f"{RUBRIC}\r\n", "utf-8-sig")
    return Cli(server.folder)


async def test_a_rubric_shows_in_the_transcript_and_the_exit_status(cli, model):
    look = call("glob", pattern="*")
    graders = verdict("needs_revision", "Too \x1b[2Jshort."), [look, verdict("satisfied", "Fine.")]
    play = Graded(model, [Reply("First."), Reply("Second.")], *graders)
    done = await cli("run", "-m", "mock", "--rubric", "rubric.md", play.prompt)

    assert done.out == "Second.\n"
    words = ("Grading, round 2", "not met yet", "short.", "The rubric is met", "Fine.")
    assert all(each in done.err for each in words), done.err
    assert not any(each in done.err for each in ("\x1b[2J", '"result"', "Second."))
    assert f"\n{RUBRIC}" in heard(play.grading[0])

    play = Graded(model, [Reply("No.")], verdict("needs_revision"))
    flags = ("--rubric", "rubric.md", "--max-iterations", 1, "--grader-model", "mock-chat")
    result = await cli.json("run", "-c", *flags, play.prompt, status=5)
    assert result["status"] == "unsatisfied"
    assert result["evaluation"]["result"] == "max_iterations_reached"
    assert "Cannot read" in (await cli("run", "--rubric", "none.md", "Go", status=1)).err


async def test_a_run_pauses_at_its_budget_until_that_is_raised(cli, model):
    script = model.play(bash("true", **COSTLY), Reply("Done."))
    paused = await cli("run", "-m", "mock", "--budget", "0.25", "--json", script.prompt, status=4)
    session = paused.json["session_id"]

    assert paused.json["over_budget"]
    assert all(each in paused.err for each in ("budget of $0.25", "sessions budget"))
    assert "must be above" in (await cli("sessions", "budget", session, "0.3", status=1)).err
    assert "rewind it" in (await cli("sessions", "interrupt", session, status=1)).err
    await cli("sessions", "budget", session, "$1")
    assert (await cli("attach", session)).out == "Done.\n"
