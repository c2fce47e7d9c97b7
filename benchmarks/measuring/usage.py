"""What a process, or the whole machine, has used so far, as the kernel tells it."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path

from shuffler.errors import ShufflerError

_TICKS = os.sysconf("SC_CLK_TCK")
_IDLE_FOR = 0.5  # Seconds, at no more than a tenth of a core.
_LONGEST_WAIT = 30.0


@dataclass(frozen=True)
class Cost:
    """Of some work that a client has the API server do, in seconds."""

    seconds: float
    client_cpu: float
    server_cpu: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s (CPU {self.client_cpu:.2f} s, the API server's {self.server_cpu:.2f} s)"


class Meter:
    """Counts from now. Given the time at which the client was `started`, it counts from then."""

    def __init__(self, client: int, server: int, started: float | None = None) -> None:
        self._client, self._server = client, server
        self._since = time.monotonic() if started is None else started
        self._client_cpu = cpu_seconds(client) if started is None else 0.0
        self._server_cpu = cpu_seconds(server)

    def read(self) -> Cost:
        return Cost(
            time.monotonic() - self._since,
            cpu_seconds(self._client) - self._client_cpu,
            cpu_seconds(self._server) - self._server_cpu,
        )


async def until_idle(pid: int) -> None:
    for _ in range(int(_LONGEST_WAIT / _IDLE_FOR)):
        before = cpu_seconds(pid)
        await asyncio.sleep(_IDLE_FOR)
        if cpu_seconds(pid) - before <= _IDLE_FOR / 10:
            return
    raise ShufflerError(f"process {pid} is still busy after {_LONGEST_WAIT:g} s with nothing to do")


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in user and kernel mode. /proc has it only to a hundredth of a second."""
    return time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid(3) gives on Linux.


def peak_mib(pid: int) -> float:
    """VmHWM, which starts afresh at exec. `ru_maxrss` would include our own size at fork."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def machine_cpu_seconds() -> float:
    user, nice, system, _idle, _waiting, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / _TICKS
