"""Holds processes to a share of a core, as a container's CPU limit does, with no need for root."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from benchmarks.measuring.usage import cpu_seconds

_LOOK = 0.01
_PERIOD = 0.1  # As in the kernel's limit: what a process has left unused for longer is lost.


@contextlib.contextmanager
def capped(pids: Sequence[int], cores: float) -> Iterator[None]:
    """Each is stopped while it has used more than its share. What it overdraws, it pays back."""
    ended = threading.Event()

    def hold() -> None:
        allowed, stopped, last = {pid: cpu_seconds(pid) for pid in pids}, set[int](), time.monotonic()
        try:
            while not ended.wait(_LOOK):
                before, last = last, time.monotonic()
                for pid in pids:
                    used = cpu_seconds(pid)
                    allowed[pid] = min(allowed[pid] + cores * (last - before), used + cores * _PERIOD)
                    if (used > allowed[pid]) != (pid in stopped):
                        stopped ^= {pid}
                        os.kill(pid, signal.SIGSTOP if pid in stopped else signal.SIGCONT)
        finally:
            for pid in stopped:
                os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=hold)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
