"""A kube-scheduler extender that takes its time, as one that asks a database or a quota service does.

kube-scheduler calls its extenders for one pod at a time. So the delay caps it at `1 / delay` pods a second,
and takes none of the CPU that a sandbox's processes share.
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

import msgspec
from aiohttp import web

from shuffler.errors import ShufflerError
from shuffler.sandbox.process import Process, free_port

_TIMEOUT = 60.0
_READY = "Listening"
_LARGEST_REQUEST = 2**24  # The names of 50,000 nodes, and the pod.


class SlowExtender:
    """A context manager: a process that passes every node after `delay` seconds, on loopback.

    Any number of schedulers may share it, and none waits for another.
    """

    process: Process

    def __init__(self, delay: float = 0.04) -> None:
        self.delay = delay
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def configuration(self) -> dict[str, object]:
        """A KubeSchedulerConfiguration that calls it for each pod."""
        return {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            # With nodeCacheCapable it is sent the nodes' names, and not the whole objects.
            "extenders": [{"urlPrefix": self.url, "filterVerb": "filter", "nodeCacheCapable": True}],
        }

    def __enter__(self) -> Self:
        command = [sys.executable, "-P", "-m", __name__, str(self._port), str(self.delay)]
        with contextlib.ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shuffler-extender-")))
            self.process = Process(command, directory / "extender.log")
            stack.callback(self.process.kill)
            deadline = time.monotonic() + _TIMEOUT
            while _READY not in self.process.output():
                if self.process.returncode is not None or time.monotonic() > deadline:
                    raise ShufflerError(f"the extender did not start: {self.process.last_line()}")
                time.sleep(0.05)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


class _Candidates(msgspec.Struct, rename="pascal"):
    """What ExtenderArgs and ExtenderFilterResult have in common. The names go back unparsed."""

    node_names: msgspec.Raw


def _serve(port: int, delay: float) -> None:
    async def pass_every_node(request: web.Request) -> web.Response:
        candidates = msgspec.json.decode(await request.read(), type=_Candidates)
        await asyncio.sleep(delay)
        return web.json_response(body=msgspec.json.encode(candidates))

    def announce(_: str) -> None:
        sys.stderr.write(f"{_READY}\n")

    application = web.Application(client_max_size=_LARGEST_REQUEST)
    application.router.add_post("/filter", pass_every_node)
    web.run_app(application, host="127.0.0.1", port=port, access_log=None, print=announce)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]))
