"""What a story can do: make nodes, run schedulers' heartbeats and the controller, and watch the result."""

import asyncio
import contextlib
import os
import shlex
import sysconfig
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence

from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.errors import ShufflerError
from shuffler.inspection.configuration import Configuration
from shuffler.inspection.survey import survey
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.http import connect
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NM_NODES, NODES, SCHEDULERS, Resource
from shuffler.policy.source import Policy
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import now, wall_clock
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.demo.goal import goal_of_policy
from shuffler.sandbox.demo.partitions import Change, Goal, Owners, fewest_moves
from shuffler.sandbox.process import Process, free_port
from shuffler.sandbox.workload import CONCURRENCY
from shuffler.settings import Settings

_BEAT_INTERVAL = 0.5
_POLL_INTERVAL = 0.1
_PATIENCE = 90.0
_PATIENCE_WITH_PLUGINS = 35.0  # Longer than a `permit` holds a move by default.
_WATCH_TIMEOUT = 120.0
_OWNERS = "custom-columns=NODE:.metadata.name,OWNER:.metadata.annotations." + keys.OWNER.replace(".", r"\.")


@contextlib.asynccontextmanager
async def open_stage(
    plane: ControlPlane, run: Sequence[str], policy: Policy | None
) -> AsyncIterator["Stage"]:
    """`run` is the command that starts a controller with that policy.

    A failure, in the story or in the background, leaves this block in an ExceptionGroup.
    """
    async with connect(str(plane.kubeconfig)) as connection, asyncio.TaskGroup() as tasks:
        with contextlib.ExitStack() as cleanup:
            yield Stage(plane, Client(connection), tasks, cleanup, run, policy)


class Stage:
    def __init__(
        self,
        plane: ControlPlane,
        client: Client,
        tasks: asyncio.TaskGroup,
        cleanup: contextlib.ExitStack,
        run: Sequence[str],
        policy: Policy | None,
    ) -> None:
        self.policy = policy
        self._run = run
        self.plane = plane
        self.client = client
        self._tasks = tasks
        self.cleanup = cleanup
        self._heartbeats: dict[str, asyncio.Task[None]] = {}
        self._machines: set[str] = set()
        self._settled: Owners = {}
        self._moves = 0
        self._nodes = self._watch(NODES)
        self._nm_nodes = self._watch(NM_NODES)
        self._metrics_address = f"127.0.0.1:{free_port()}"
        self._ui_address = f"127.0.0.1:{free_port()}"
        self._controller_log = plane.directory / "controller.log"
        self.places = {
            "Page": f"http://{self._ui_address}/",
            "Kubeconfig": str(plane.kubeconfig),
            "Metrics": f"http://{self._metrics_address}/metrics",
            "Log": str(self._controller_log),
        }
        """What --keep prints, and then `commands`. A story may change both."""
        self.commands = {"Try": self.kubectl_line("get", "nodes", "-o", _OWNERS)}

    def kubectl_line(self, *arguments: str) -> str:
        """For the user to paste into a shell."""
        kubectl = [str(self.plane.binaries.kubectl), "--kubeconfig", str(self.plane.kubeconfig)]
        return shlex.join([*kubectl, *arguments])

    def shell_line(self) -> str:
        """Once it is pasted, `shuffler` and `kubectl` run in that shell, and on this cluster."""
        programs = shlex.quote(f"{sysconfig.get_path('scripts')}:{self.plane.binaries.kubectl.parent}")
        return f'export KUBECONFIG={shlex.quote(str(self.plane.kubeconfig))} PATH={programs}:"$PATH"'

    async def create(self, resource: Resource[Node], bodies: Iterable[Mapping[str, object]]) -> None:
        """Creates Nodes or NMNodes."""

        async def create(body: Mapping[str, object]) -> None:
            self._machines.add((await self.client.create(resource, body)).name)

        await for_each(bodies, create, at_once=CONCURRENCY)

    async def add_scheduler(self, name: str, **spec: object) -> None:
        """Creates a Scheduler, and beats for it until it is silenced."""
        await self.client.create(SCHEDULERS, {"metadata": {"name": name}, "spec": spec})
        self._heartbeats[name] = self._start(self._beat(name))

    def silence(self, name: str) -> None:
        self._heartbeats.pop(name).cancel()

    def start_controller(self, *flags: str) -> None:
        command = [*self._run, f"--kubeconfig={self.plane.kubeconfig}"]
        command += [f"--metrics-address={self._metrics_address}", f"--ui-address={self._ui_address}", *flags]
        # The user's settings for a real cluster, --dry-run among them, do not apply here.
        env = {key: value for key, value in os.environ.items() if not key.startswith("SHUFFLER_")}
        controller = Process(command, self._controller_log, env)
        self.cleanup.callback(controller.kill)
        self.depend_on("the controller", controller, self.cleanup)

    def depend_on(self, name: str, process: Process, until_closed: contextlib.ExitStack) -> None:
        """Ends the demo with an error if the process exits."""
        until_closed.callback(self._start(_fail_on_exit(name, process)).cancel)

    async def settle(self, on_moves: Callable[[int], None], others: Sequence[str] = ()) -> Change:
        """Waits until the beating schedulers share the machines fairly. Returns what has changed.

        `others` are those that beat by themselves.
        """
        schedulers = [*self._heartbeats, *others]
        started = now()
        goal = await self._goal(schedulers)
        # The controller asks the same plugins, and makes no move until they have answered.
        patience = _PATIENCE_WITH_PLUGINS + 2 * (now() - started) if self._may_deny else _PATIENCE
        moves, deadline = 0, now() + patience
        while (owners := self._owners()) is None or goal(owners):
            if moves != self._moves:
                moves, deadline = self._moves, now() + patience
                on_moves(moves)
            if now() > deadline:
                if owners is not None and self._may_deny:
                    break
                raise ShufflerError(f"the partitions are uneven, and no node has moved for {patience:.0f}s")
            await asyncio.sleep(_POLL_INTERVAL)
        before = {name: self._settled.get(name) for name in owners}
        change = Change(before, owners, schedulers, self._moves, goal(before), goal(owners))
        self._settled, self._moves = owners, 0
        return change

    @property
    def _may_deny(self) -> bool:
        return self.policy is not None and self.policy.framework.sees_moves

    async def _goal(self, beating: list[str]) -> Goal:
        if self.policy is None:
            return lambda owners: fewest_moves(owners, beating)
        found = await survey(self.client, Configuration(Settings(), self.policy))
        return await goal_of_policy(found, self.policy, beating)

    def _owners(self) -> Owners | None:
        """None until the watches show every machine, and each NMNode agrees with its Node."""
        machines = self._nm_nodes.objects | self._nodes.objects
        owners = {name: machine.owner for name, machine in machines.items()}
        agreed = all(owners[name] == nm_node.owner for name, nm_node in self._nm_nodes.objects.items())
        return owners if agreed and owners.keys() >= self._machines else None

    def _watch(self, resource: Resource[Node]) -> Reflector[Node]:
        def add(node: Node) -> None:
            self._count_move(Node(node.name), node)

        handlers = Handlers(add, update=self._count_move)
        reflector = Reflector(self.client, resource, handlers, _WATCH_TIMEOUT)
        self._start(reflector.run())
        return reflector

    def _count_move(self, old: Node, new: Node) -> None:
        """An NMNode that follows a Node is not a move of its own."""
        if new.kind is Kind.NODE or new.name not in self._nodes.objects:
            self._moves += old.owner != new.owner

    async def _beat(self, name: str) -> None:
        while True:
            status = {"lastUpdateTime": wall_clock().isoformat()}
            with contextlib.suppress(KubeError):  # With --keep, the user may delete the Scheduler.
                await self.client.patch(SCHEDULERS, name, {"status": status}, "status")
            await asyncio.sleep(_BEAT_INTERVAL)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self._tasks.create_task(work)
        self.cleanup.callback(task.cancel)
        return task


async def _fail_on_exit(name: str, process: Process) -> None:
    while process.returncode is None:  # noqa: ASYNC110 (a plain subprocess has nothing to await)
        await asyncio.sleep(_POLL_INTERVAL)
    raise ShufflerError(f"{name} exited with {process.returncode}: {process.last_line()}")
