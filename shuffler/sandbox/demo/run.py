"""Sets the demo up, plays its story, and takes it all down again however it ends."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Callable
from typing import Literal

from shuffler.errors import InputError
from shuffler.plugins.registry import Registry
from shuffler.policy.source import PolicySource
from shuffler.sandbox.binaries import kubernetes_binaries
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.demo import group, race
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import open_stage
from shuffler.sandbox.demo.story import join_and_fall_silent
from shuffler.sandbox.workload import first_failure
from shuffler.settings import Settings


def run_demo(
    *,
    nodes: int,
    keep: bool,
    config: str | None,
    kube_scheduler: bool,
    registry: Registry | None,
    story: Literal["partitions", "group"] = "partitions",
) -> None:
    """Takes over the process's signals. Ctrl-C, SIGTERM and SIGHUP are ordinary ways to end the demo."""
    tell = race.unconfined_then_partitioned if kube_scheduler else join_and_fall_silent
    if story == "group":
        if kube_scheduler or config:
            flag = "--kube-scheduler" if kube_scheduler else "--config"
            raise InputError(f"{flag} does not go with --story group; leave one of them out")
        if nodes < group.MEMBERS:
            raise InputError(f"--story group needs --nodes of at least {group.MEMBERS}, one for each member")
        tell = group.one_scheduler_then_a_group
    source = PolicySource(Settings(config=config), registry) if config or registry else None
    run = [*_program(registry), "run", *([f"--config={config}"] if config else [])]
    screen = Screen()
    interrupt = _Interrupt()

    async def play(plane: ControlPlane) -> None:
        task = asyncio.current_task()
        assert task is not None
        interrupt.action = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
        try:
            async with open_stage(plane, run, source.current if source else None) as stage:
                await tell(stage, screen, nodes)
                if keep:
                    screen.invitation(stage.places | {"Shell": stage.shell_line()} | stage.commands)
                    await asyncio.Event().wait()
        finally:
            interrupt.action = None
            if source:
                await source.close()

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError), contextlib.ExitStack() as stack:
        with screen.working("Looking for etcd and kube-apiserver") as progress:
            binaries = kubernetes_binaries(progress)
        with screen.working("Starting etcd and kube-apiserver"):
            plane = stack.enter_context(ControlPlane(binaries))
            plane.install_crds()
        screen.done(f"A real API server is up at {plane.url}, with the CRDs installed")
        try:
            asyncio.run(play(plane))
        except BaseExceptionGroup as failures:
            raise first_failure(failures) from None
    screen.goodbye()


def _program(registry: Registry | None) -> list[str]:
    """A program with plugins of its own is started again as it was, less its arguments."""
    if registry:
        return [sys.executable, *sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]]
    return [sys.executable, "-P", "-m", "shuffler"]  # -P: the working directory must not shadow the package.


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
