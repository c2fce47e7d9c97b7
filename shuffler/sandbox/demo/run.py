"""Sets the demo up, plays its story, and takes it all down again however it ends."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Awaitable, Callable

from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.kube.resources import NODES
from shuffler.plugins.registry import Registry
from shuffler.policy.source import PolicySource
from shuffler.sandbox.binaries import kubernetes_binaries
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.demo.cluster import PODS_PER_NODE, node_bodies
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.waiting import until
from shuffler.settings import Settings

Story = Callable[[Stage], Awaitable[None]]


def run_demo(tell: Story, *, nodes: int, keep: bool, config: str | None, registry: Registry | None) -> None:
    """Takes over the process's signals. Ctrl-C, SIGTERM and SIGHUP are ordinary ways to end the demo."""
    source = PolicySource(Settings(config=config), registry)
    run = [*_program(registry), "run", *([f"--config={config}"] if config else [])]
    screen = Screen()
    interrupt = _Interrupt()

    async def play(plane: ControlPlane) -> None:
        task = asyncio.current_task()
        assert task is not None
        interrupt.action = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
        try:
            async with connect(str(plane.kubeconfig)) as connection, asyncio.TaskGroup() as tasks:
                client, own = Client(connection), bool(config or registry)
                stage = Stage(plane, client, tasks, screen, run, source.current, has_own_policy=own)
                with stage.cleanup:
                    await act(stage)
        finally:
            interrupt.action = None
            await source.current.close()

    async def act(stage: Stage) -> None:
        with screen.working("Creating nodes"):
            await stage.create(NODES, node_bodies(nodes))
            await until(lambda: len(stage.nodes) == nodes, "the nodes to show")
        screen.done(f"Nodes: {nodes}, each with room for {PODS_PER_NODE} pods")
        await tell(stage)
        if keep:
            screen.invitation(stage.invitation)
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError), contextlib.ExitStack() as stack:
        with screen.working("Looking for etcd and kube-apiserver") as progress:
            binaries = kubernetes_binaries(progress)
        with screen.working("Starting etcd and kube-apiserver"):
            plane = stack.enter_context(ControlPlane(binaries))
            plane.install_crds()
        screen.done(f"A real API server is up at {plane.url}, with the CRDs installed")
        asyncio.run(play(plane))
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
