"""What a thread tells its parent as its turn ends."""

from hostler.core.content import Text
from hostler.core.records import EndReason, Failure, MessageSent
from hostler.core.state import Birth
from hostler.core.threads import name_of
from hostler.harness.sizes import clip
from hostler.runtime.thread import Thread

MOST_TOKENS = 10_000
_STOPPED = {"interrupted": "The user interrupted this work.", "refused": "The model refused."}


def report(thread: Thread, birth: Birth, reason: EndReason, failure: Failure | None) -> MessageSent:
    why = f"This work failed: {failure.message}" if failure else _STOPPED.get(reason)
    text = "\n\n".join(filter(None, [*thread.said, why])) or "(It said nothing.)"
    return MessageSent(
        to=birth.parent,
        to_name=name_of(thread.journal.state.threads, birth.parent),
        content=[Text(clip(text, MOST_TOKENS))],
        kind="report",
        reason=reason,
    )
