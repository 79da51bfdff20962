"""Accepting inputs. They are checked against the stored head, so any process can do it."""

from collections.abc import Sequence

from msgspec import UNSET

from hostler.core.content import Content, Text, is_whole
from hostler.core.errors import Invalid, NotFound, Overloaded
from hostler.core.ids import now
from hostler.core.limits import MAX_BODY_BYTES, MAX_QUEUED_INPUTS
from hostler.core.masking import Mask
from hostler.core.patterns import check_pattern
from hostler.core.records import (
    MAIN,
    Approval,
    Input,
    Interrupt,
    JobEnded,
    OutcomeSet,
    SandboxChanged,
    SessionUpdated,
    SystemMessage,
    ThreadClosed,
    ToolCall,
    ToolResult,
    UserMessage,
)
from hostler.core.state import SessionState, decode_state
from hostler.core.work import awaits_worker
from hostler.runtime.outcomes import check_one_at_a_time
from hostler.store import heads, log
from hostler.store.sql import Tx

Answer = Approval | ToolResult

MAX_REMEMBERED = 100
_WRONG_RUNNER = {
    "server": "The server runs the call {}, so it takes no result from a client.",
    "client": "The call {} is of a custom tool. Answer it with user.custom_tool_result.",
    "worker": "The call {} is for a worker, which answers it with user.tool_result.",
}


class Blocked(Invalid):
    def __init__(self, call_ids: list[str]) -> None:
        super().__init__(f"The session is waiting for answers to {', '.join(call_ids)}.")
        self.call_ids = call_ids


def admit(
    tx: Tx,
    session_id: str,
    head: heads.Head,
    inputs: Sequence[Input],
    *,
    hold_messages: bool,
    mask: Mask | None = None,
) -> list[Input]:
    """Put a batch in the inbox, all or nothing, and return it without the harmless repeats.

    A message to a session that waits for its client is held if `hold_messages`, else refused.
    """
    backlog = head.inputs - head.state.inputs_taken
    _check_room(tx, session_id, backlog, inputs)
    if any(isinstance(one, UserMessage) and one.outcome for one in inputs):
        check_one_at_a_time(tx, session_id, head, inputs)
    state, queued = head.state, []
    if any(thread.calls or thread.async_calls for thread in state.threads.values()):
        state = decode_state(state.encode())
        queued = list(heads.queued(tx, session_id).values()) if backlog else []
        for one in queued:
            _foresee(state, one)

    accepted: list[Input] = []
    for one in map(mask.record, inputs) if mask else inputs:
        content = one.content if isinstance(one, UserMessage | SystemMessage | ToolResult) else ()
        if not all(map(is_whole, content)):
            raise Invalid("An image or document needs exactly one source.", param="content")
        if isinstance(one, UserMessage | SystemMessage):
            _check_message(content)
        elif isinstance(one, Answer) and not _is_new(tx, session_id, state, one, queued + accepted):
            continue
        elif isinstance(one, Interrupt) and one.thread not in state.threads:
            raise NotFound(f"The session has no open thread with the id {one.thread[:100]!r}.")
        if isinstance(one, Approval) and one.remember is not None:
            _check_pattern(one, state)
        _foresee(state, one)
        accepted.append(one)

    main = state.threads[MAIN]
    waiting_on = main.waiting_on if main.standing.status == "waiting" else []
    hold_messages |= all(awaits_worker(main.calls[call_id]) for call_id in waiting_on)
    if not hold_messages and any(isinstance(one, UserMessage) for one in accepted):
        raise Blocked(waiting_on)
    if accepted:
        is_work = any(_is_work(one, head) for one in accepted)
        heads.enqueue(tx, session_id, head, accepted, is_work)
    return accepted


def foreseen(tx: Tx, session_id: str, head: heads.Head) -> SessionState:
    """Its state, with the open calls as they will be once the inbox has been read."""
    if head.inputs == head.state.inputs_taken:
        return head.state
    state = decode_state(head.state.encode())
    for one in heads.queued(tx, session_id).values():
        _foresee(state, one)
    return state


def earlier_answer(
    tx: Tx, session_id: str, call: ToolCall, kind: type[Answer], queued: Sequence[Input]
) -> Answer | None:
    """The first answer of that kind to a call, from the log or else from the inbox."""
    logged = log.read(tx, session_id, after=call.seq, types=[kind], turn=call.turn)
    answers = (one for one in (*logged, *queued) if isinstance(one, Answer))
    return next((one for one in answers if type(one) is kind and one.call_id == call.id), None)


def _check_room(tx: Tx, session_id: str, backlog: int, inputs: Sequence[Input]) -> None:
    """Answers and interrupts get more room than messages, since they are what frees it."""
    has_messages = any(isinstance(one, UserMessage | SystemMessage) for one in inputs)
    if backlog + len(inputs) > MAX_QUEUED_INPUTS * (1 if has_messages else 2) or (
        has_messages and backlog and heads.queued_bytes(tx, session_id) > MAX_BODY_BYTES
    ):
        raise Overloaded(
            f"A session takes no more messages while {MAX_QUEUED_INPUTS:,} inputs or "
            f"{MAX_BODY_BYTES >> 20} MB are unread. Wait for the agent, answer it, or interrupt it."
        )


def _is_work(one: Input, head: heads.Head) -> bool:
    if isinstance(one, Interrupt):
        return head.status != "idle"
    if isinstance(one, ThreadClosed | OutcomeSet | SandboxChanged):
        return False
    if isinstance(one, SessionUpdated) and one.budget_usd is not UNSET:
        return bool(head.state.standing.over_budget)
    thread = head.state.threads.get(one.thread)
    is_async = isinstance(one, ToolResult) and bool(thread and one.call_id in thread.async_calls)
    if head.status == "waiting" and (is_async or not isinstance(one, Answer)):
        is_news = isinstance(one, UserMessage) or (isinstance(one, JobEnded) and bool(one.text))
        return (is_async or is_news) and not (thread and thread.blocked)  # or it is held
    if isinstance(one, JobEnded):
        return bool(one.text) and one.thread in head.state.threads
    return not isinstance(one, SessionUpdated)


def _foresee(state: SessionState, one: Input) -> None:
    """Apply to the open calls what an input will do to them once it is read."""
    if isinstance(one, Answer):
        state.apply(one)
    elif isinstance(one, Interrupt):
        for thread_id, thread in state.threads.items():
            if one.all_threads or thread_id == one.thread:
                thread.calls.clear()
                thread.async_calls.clear()


def _check_message(content: Sequence[Content]) -> None:
    if all(isinstance(block, Text) and not block.text.strip() for block in content):
        raise Invalid("A message needs some content, and this one is blank.", param="content")


def _check_pattern(approval: Approval, state: SessionState) -> None:
    if not approval.allow:
        raise Invalid("Only an approval that allows can be remembered.", param="remember")
    if len(state.allowed_commands) >= MAX_REMEMBERED:
        raise Invalid(f"A session remembers at most {MAX_REMEMBERED} patterns.", param="remember")
    check_pattern(approval.remember or "", "remember")


def _is_new(
    tx: Tx, session_id: str, state: SessionState, answer: Answer, queued: Sequence[Input]
) -> bool:
    """Whether an answer does anything; if so it is addressed to its call's thread."""
    name = answer.call_id[:100]
    answer.thread, open_call = state.find_call(answer.call_id) or (MAIN, None)
    if open_call and open_call.expires_at and open_call.expires_at <= now():
        open_call = None  # its owner has been too busy to close it
    if open_call and open_call.needs_approval:
        if isinstance(answer, ToolResult) and open_call.runner == answer.by:
            raise Invalid(f"The call {name} must be confirmed before it takes a result.")
        if isinstance(answer, Approval):
            return True
    elif open_call and open_call.awaits_client and open_call.runner == getattr(answer, "by", None):
        return True

    call = log.find(tx, session_id, answer.call_id)
    if not isinstance(call, ToolCall):
        raise Invalid(f"This session has no tool call with the id {name}.", code="unknown_call")
    if isinstance(answer, ToolResult):
        if call.runner != answer.by:
            raise Invalid(_WRONG_RUNNER[call.runner].format(name))
        return False
    earlier = earlier_answer(tx, session_id, call, Approval, queued)
    if isinstance(earlier, Approval) and earlier.allow == answer.allow:
        return False
    raise Invalid(f"The call {name} is not waiting for a confirmation, so this one does nothing.")
