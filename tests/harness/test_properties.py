"""Seeded property tests of the harness's own logic."""

import shlex
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from hostler.core import patterns
from hostler.core import records as r
from hostler.core.content import Text
from hostler.core.conversation import AssistantEntry, Call, ResultsEntry, Thought, UserEntry
from hostler.core.usage import Usage
from hostler.harness import remembering
from hostler.harness.sizes import clip, entry_tokens, tokens_of
from hostler.harness.stuck import Repeats
from hostler.harness.transcript import Transcript

words = st.sampled_from(["", " \n", "word"])
content = st.lists(words.map(Text), max_size=2)


def tool_call(name="bash", **fields):
    return r.ToolCall(
        name=name, input={}, runner="server", permission="allow", policy=None, **fields
    )


@given(st.data())
def test_any_log_at_all_makes_a_valid_conversation(data):
    transcript, call_ids = Transcript(), ["unknown"]
    makers = [
        lambda: r.UserMessage(content=data.draw(content)),
        lambda: r.AgentMessage(text=data.draw(words)),
        lambda: r.Thinking(text="hm"),
        lambda: tool_call(provider_id=data.draw(st.sampled_from(["", "a", "b"]))),
        lambda: r.ToolResult(
            call_id=data.draw(st.sampled_from(call_ids)), content=data.draw(content)
        ),
        lambda: r.ModelEnded(start_id="", usage=Usage(), stop="end"),
        lambda: r.ModelEnded(
            start_id="", usage=Usage(), stop=data.draw(st.sampled_from([None, "end"]))
        ),
        lambda: r.Reminder(kind="stuck", text="Go."),
        lambda: r.TurnEnded(
            reason=data.draw(st.sampled_from(["refused", "failed"])), usage=Usage()
        ),
        lambda: r.HistoryRepaired(dropped="media"),
        lambda: r.Compacted(
            keep_from=data.draw(st.integers(1, 40)),
            memory=remembering.trimmed(transcript.memory, "", 1000, ()),
            tokens_before=0,
            by_model=False,
        ),
    ]
    for seq, make in enumerate(
        data.draw(st.lists(st.sampled_from(makers), min_size=10, max_size=40)), 1
    ):
        (record := make()).seq = seq
        record.turn = str(seq // 6)
        call_ids += [record.id] if isinstance(record, r.ToolCall) else []
        transcript.add(record)

    entries = transcript.conversation("", [], 1000).entries
    assert not entries or isinstance(entries[0], UserEntry)
    assert transcript.tokens == sum(map(entry_tokens, entries))
    ids, open_calls, last = [], [], None
    for entry in entries:
        results = entry.results if isinstance(entry, ResultsEntry) else []
        assert [result.call for result in results] == open_calls
        open_calls = []
        if isinstance(entry, AssistantEntry):
            assert not isinstance(last, AssistantEntry)
            assert not all(isinstance(part, Thought) for part in entry.parts)
            open_calls = [part for part in entry.parts if isinstance(part, Call)]
            ids += [call.id for call in open_calls]
            said = [entry.parts]
        else:
            said = [result.content for result in results] if results else [entry.content]
        assert all(blocks for blocks in said)
        assert all(b.text.strip() for blocks in said for b in blocks if isinstance(b, Text))
        last = entry
    assert (open_calls, all(ids), len(set(ids))) == ([], True, len(ids))


@given(st.lists(st.integers(0, 3), max_size=20), st.integers(1, 8))
def test_a_cycle_of_any_length_is_seen_whatever_came_before(before, length):
    repeats = Repeats()

    def step(name):
        repeats.called(call := tool_call(name))
        repeats.answered(r.ToolResult(call_id=call.id, content=[], is_error=True))
        return repeats.verdict()

    for number in before:
        step(f"other{number}")
    verdicts = [step(f"cycle{n % length}") for n in range(3 * length)]
    assert verdicts == [None] * (3 * length - 1) + ["nudge"]


@given(st.text(max_size=2000), st.integers(20, 200))
def test_a_clipped_text_keeps_its_start_and_roughly_fits(text, tokens):
    clipped = clip(text * 3, tokens)

    assert clipped[:1] == text[:1]
    assert tokens_of(clipped) <= 6 * tokens


pieces = st.sampled_from([*" ;&|\n'\"\\$`()<>#*=!{}\t", "ok", "ok ", "ok ", "bad", "&&", "x"])


@given(st.lists(pieces, max_size=8).map("".join))
def test_bash_runs_nothing_but_allowed_commands_in_a_line_that_a_pattern_allows(rest):
    command = f"ok {rest}"
    if patterns.allows(["ok *"], command):
        # Nothing can be found or run: an empty PATH, and a handler that only reports.
        trap = "ok() { :; }; command_not_found_handle() { echo ESCAPED; }; PATH=/nonexistent"
        script = f"{trap}; eval {shlex.quote(command)}; wait"
        assert b"ESCAPED" not in subprocess.run(["bash", "-c", script], capture_output=True).stdout


def test_patterns_match_whole_words_of_every_command():
    allowed = ["git status", "npm test *", "rm tmp"]

    for command in ("git  'status'", "npm test", "npm test -- -u && git status"):
        assert patterns.allows(allowed, command)
    for command in (
        *("", "git status -s", "npm tests", "X=1 npm test", "npm test; rm -r ."),
        *("npm test $(id)", "npm test > f", 'rm tmp ";" npm test', "npm test\nid"),
    ):
        assert not patterns.allows(allowed, command)
