"""A kube-scheduler extender that takes its time, as one that asks a database or a quota service does.

kube-scheduler calls its extenders for one pod at a time. So the delay caps it at `1 / delay` pods a second,
and takes none of the CPU that a sandbox's processes share.
"""

import asyncio
import contextlib
import re
import sys
import tempfile
from pathlib import Path
from typing import Self

import msgspec

from shuffler.sandbox.process import Process, free_port

_READY = "Listening"
_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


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
            self.process = stack.enter_context(Process(command, directory / "extender.log"))
            self.process.wait_until(lambda: _READY in self.process.output(), "the extender")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


class _Candidates(msgspec.Struct, rename="pascal"):
    """What ExtenderArgs and ExtenderFilterResult have in common. The names go back unparsed."""

    node_names: msgspec.Raw


async def _serve(port: int, delay: float) -> None:
    """Only as much HTTP as kube-scheduler speaks, so that it takes little CPU from what is measured."""

    async def pass_every_node(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := _LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
                candidates = msgspec.json.decode(await reader.readexactly(int(length[1])), type=_Candidates)
                await asyncio.sleep(delay)
                body = msgspec.json.encode(candidates)
                writer.write(_REPLY % (len(body), body))

    server = await asyncio.start_server(pass_every_node, "127.0.0.1", port)
    sys.stderr.write(f"{_READY}\n")
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), float(sys.argv[2])))
