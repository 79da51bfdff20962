"""Wire ids, which derive from the core's."""

from hostler.core.records import MAIN


def event_id(record_id: str) -> str:
    return f"sevt_{record_id}"


def record_of(event: str) -> str:
    return event.removeprefix("sevt_")


def thread_id(session_id: str, thread: str) -> str:
    return f"sthr_{session_id.removeprefix('sesn_') if thread == MAIN else thread}"


def thread_of(session_id: str, wire_id: str) -> str:
    return MAIN if wire_id == thread_id(session_id, MAIN) else wire_id.removeprefix("sthr_")
