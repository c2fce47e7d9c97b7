"""Sets the demo up, plays its story, and takes it all down again however it ends."""

import asyncio
import contextlib
import signal
from collections.abc import Callable

from shuffler.errors import ShufflerError
from shuffler.sandbox.binaries import kubernetes_binaries
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.demo import story
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import open_stage


def run_demo(*, nodes: int, keep: bool) -> None:
    """Takes over the process's signals. Ctrl-C, SIGTERM and SIGHUP are ordinary ways to end the demo."""
    screen = Screen()
    interrupt = _Interrupt()
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError), contextlib.ExitStack() as stack:
        with screen.working("Looking for etcd and kube-apiserver") as progress:
            binaries = kubernetes_binaries(progress)
        with screen.working("Starting etcd and kube-apiserver"):
            plane = stack.enter_context(ControlPlane(binaries))
            plane.install_crds()
        screen.done(f"A real API server is up at {plane.url}, with the CRDs installed")
        try:
            asyncio.run(_play(plane, screen, interrupt, nodes, keep))
        except BaseExceptionGroup as group:
            if group.split(ShufflerError)[1]:
                raise
            raise group.exceptions[0] from None
    screen.goodbye()


async def _play(plane: ControlPlane, screen: Screen, interrupt: "_Interrupt", nodes: int, keep: bool) -> None:
    task = asyncio.current_task()
    assert task is not None
    interrupt.action = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
    try:
        async with open_stage(plane) as stage:
            await story.join_and_fall_silent(stage, screen, nodes)
            if keep:
                screen.invitation(plane, stage.metrics_url, stage.controller_log)
                await asyncio.Event().wait()
    finally:
        interrupt.action = None


class _Interrupt:
    """Runs `action` on the first signal, and ignores the rest so that they cannot cut the clean-up short."""

    def __init__(self) -> None:
        self.action: Callable[[], object] | None = lambda: signal.default_int_handler(signal.SIGINT, None)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._handle)

    def _handle(self, *_: object) -> None:
        action, self.action = self.action, None
        if action:
            action()
