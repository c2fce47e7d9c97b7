"""Starts and steers the process of server.py."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec

from benchmarks.measuring.pods.samples import Samples
from benchmarks.measuring.pods.server import Config, Counts
from shuffler.errors import ShufflerError
from shuffler.sandbox.process import Process, free_port
from testbed import CHECKOUT
from testbed.api import connect, send
from testbed.control_plane import ControlPlane

_PATIENCE = 180.0
_POLL_INTERVAL = 0.2


@dataclass(frozen=True)
class StandIn:
    kubeconfig: Path
    _session: aiohttp.ClientSession
    _process: Process

    async def counts(self) -> Counts:
        return msgspec.json.decode(await send(self._session, "GET", "/stand-in/counts"), type=Counts)

    async def churn(self, rate: int, seconds: int) -> int:
        """Returns the number of events, after the last."""
        return int(await send(self._session, "POST", f"/stand-in/churn?rate={rate}&seconds={seconds}"))

    async def set_waiting(self, count: int) -> None:
        await send(self._session, "POST", f"/stand-in/waiting?count={count}")

    async def expire(self) -> None:
        await send(self._session, "POST", "/stand-in/expire")

    async def until(self, holds: Callable[[Counts], bool], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._process.returncode is None and time.monotonic() < deadline:
            with suppress(ShufflerError):  # Not listening yet.
                if holds(await self.counts()):
                    return
            await asyncio.sleep(_POLL_INTERVAL)
        raise ShufflerError(f"gave up waiting for {what}: {self._process.last_line()}")


@asynccontextmanager
async def standing_in(plane: ControlPlane, samples: Samples, nodes: int, pods: int) -> AsyncIterator[StandIn]:
    port, file = free_port(), plane.directory / "stand-in.json"
    key = plane.ca_file.with_suffix(".key")
    file.write_bytes(
        msgspec.json.encode(Config(port, plane.url, str(plane.ca_file), str(key), nodes, pods, samples))
    )
    process = Process(
        [sys.executable, "-P", "-m", "benchmarks.measuring.pods.server", file],
        plane.directory / "stand-in.log",
        {"PATH": os.defpath, "PYTHONPATH": str(CHECKOUT)},
    )
    try:
        url = f"https://127.0.0.1:{port}"
        kubeconfig = plane.write_kubeconfig(plane.directory / "stand-in.kubeconfig", server=url)
        async with connect(plane, url) as session:
            stand_in = StandIn(kubeconfig, session, process)
            await stand_in.until(lambda _: True, "the stand-in for pods to start")
            yield stand_in
    finally:
        process.kill()
