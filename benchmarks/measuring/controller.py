"""Runs the real `shuffler run`, and watches its progress and its use of the machine from outside."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiohttp

from benchmarks.measuring.leaks import Footprint
from benchmarks.measuring.usage import cpu_seconds, peak_mib
from shuffler.errors import ShufflerError
from shuffler.sandbox.process import Process, free_port
from testbed import CHECKOUT
from testbed.api import send
from testbed.control_plane import ControlPlane
from testbed.metrics import samples

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 1.0
_PAUSE_BEFORE_FIRST_WRITE = 0.1
_PAUSE_BETWEEN_PROBES = 0.04
_STALLED = 60.0


@dataclass(frozen=True)
class Usage:
    """Since the process was started."""

    seconds: float
    cpu_seconds: float
    peak_mib: float


class Controller:
    """A context manager. Every flag but `flags`, the kubeconfig and the metrics port has its default.

    It runs the checkout's code, unless `env` has another PYTHONPATH.
    """

    def __init__(self, plane: ControlPlane, *flags: str, env: Mapping[str, str] | None = None) -> None:
        self._flags = flags
        self._env = env or {}
        self._plane = plane
        self._address = f"127.0.0.1:{free_port()}"

    def __enter__(self) -> Self:
        flags = [f"--kubeconfig={self._plane.kubeconfig}", f"--metrics-address={self._address}"]
        self.started = time.monotonic()
        self._process = Process(
            [
                sys.executable,
                "-P",
                str(Path(__file__).with_name("timed_shuffler.py")),
                "run",
                *flags,
                *self._flags,
            ],
            self._plane.directory / "shuffler.log",
            # Not inherited: a SHUFFLER_* variable would change a default.
            {
                "PATH": os.defpath,
                "PYTHONPATH": str(CHECKOUT),
                "STALL_FILE": str(self._plane.directory / "stalls"),
                **self._env,
            },
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._process.terminate()

    async def wait_for(self, probe: str) -> float:
        """Seconds from the start of the process until the probe succeeds."""
        await self._until(probe, bool)
        return time.monotonic() - self.started

    async def wait_until_at_rest(self) -> None:
        """It leads, has planned, and has nothing to do."""
        await self._until(
            "/metrics",
            lambda text: (
                b"shuffler_imbalance_nodes 0" in text and b"shuffler_planning_seconds_count 0" not in text
            ),
        )

    async def wait_until_pending(self, count: int) -> None:
        await self._until(
            "/metrics", lambda text: sum(n for _, n in samples(text, "shuffler_pending_pods")) == count
        )

    async def _until(self, path: str, holds: Callable[[bytes], bool]) -> None:
        deadline = time.monotonic() + _STALLED
        while not holds(await self._scrape(path)):
            if time.monotonic() > deadline:
                raise ShufflerError(f"gave up waiting on {path}: {self._process.last_line()}")
            await asyncio.sleep(_PAUSE_BETWEEN_PROBES)

    async def total(self, metric: str) -> int:
        return sum(value for _, value in samples(await self._scrape(), metric))

    async def wait_for_writes(self, wanted: int) -> None:
        """Returns just after the controller has had that many writes acknowledged, never before.

        A second watch would make the API server encode every node again. So this scrapes the controller's
        counter, pausing for half of the time that seems to be left: a few dozen scrapes in a run.
        """
        done, changed = 0, time.monotonic()
        while (count := await self.writes()) < wanted:
            now = time.monotonic()
            pause = _SHORTEST_PAUSE if count else _PAUSE_BEFORE_FIRST_WRITE
            if count > done:
                if done:
                    pause = (wanted - count) * (now - changed) / (count - done) / 2
                done, changed = count, now
            elif now - changed > _STALLED:
                raise ShufflerError(f"stalled at {done} of {wanted} writes: {self._process.last_line()}")
            await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))

    @property
    def pid(self) -> int:
        return self._process.pid

    def usage(self) -> Usage:
        return Usage(time.monotonic() - self.started, cpu_seconds(self.pid), peak_mib(self.pid))

    async def writes(self) -> int:
        moves = samples(await self._scrape(), "shuffler_moves_total")
        return sum(count for labels, count in moves if labels["result"] == "success")

    async def footprint(self) -> Footprint:
        return Footprint.of((await self._scrape()).decode())

    async def _scrape(self, path: str = "/metrics") -> bytes:
        if (status := self._process.returncode) is not None:
            raise ShufflerError(f"shuffler run exited with {status}: {self._process.last_line()}")
        try:
            async with aiohttp.ClientSession(f"http://{self._address}") as session:
                return await send(session, "GET", path)
        except ShufflerError:  # Not listening, or not ready, yet.
            return b""


def forget_stalls(plane: ControlPlane) -> None:
    (plane.directory / "stalls").unlink(missing_ok=True)


def longest_stall(plane: ControlPlane) -> float:
    """Of any controller that has run on this control plane, in seconds."""
    stalls = plane.directory / "stalls"
    return max(map(float, stalls.read_text().split())) if stalls.exists() else 0.0


async def start_controller(plane: ControlPlane, stack: ExitStack, nodes: int) -> Controller:
    """Returns when each of that many new nodes has its owner."""
    controller = stack.enter_context(Controller(plane))
    await controller.wait_for_writes(nodes)
    await controller.wait_until_at_rest()
    return controller
