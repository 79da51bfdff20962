"""A worker process. It stops, even in mid-job, when the server closes its input or dies."""

import _thread
import contextlib
import gc
import os
import pickle
import signal
import sys
from queue import SimpleQueue


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that a job tidies up after itself
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # uvloop passes some of the server's on
    gc.disable()  # jobs make many tuples and no cycles
    jobs: SimpleQueue[bytes] = SimpleQueue()
    _thread.start_new_thread(_listen, (jobs, _thread.get_ident()))
    while job := jobs.get():
        sys.stdout.buffer.write(_run(job))
        sys.stdout.buffer.flush()
        gc.collect()


def _run(job: bytes) -> bytes:
    try:
        function, args = pickle.loads(job)
        answer = pickle.dumps((function(*args), None))
    except Exception as error:
        import traceback

        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        answer = pickle.dumps((None, error))
    return len(answer).to_bytes(8) + answer


def _listen(jobs: SimpleQueue[bytes], main_thread: int) -> None:
    with contextlib.suppress(OSError), os.fdopen(0, "rb", closefd=False) as stream:
        while header := stream.read(8):
            jobs.put(stream.read(int.from_bytes(header)))
    jobs.put(b"")  # a signal that comes just before the main thread waits would not wake it
    signal.pthread_kill(main_thread, signal.SIGTERM)


if __name__ == "__main__":
    main()
