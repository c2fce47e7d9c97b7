"""What a story can do: make nodes and pods, run schedulers and the controller, and watch the result."""

import asyncio
import contextlib
import math
import shlex
import sysconfig
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from functools import partial

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.errors import ShufflerError
from shuffler.inspection.configuration import Configuration
from shuffler.inspection.survey import survey
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import POD_DETAILS
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NM_NODES, NODES, SCHEDULERS, Resource, T
from shuffler.policy.source import Policy
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import now, wall_clock
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.demo.change import Change, Goal, Owners, fewest_moves, goal_of_policy
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.kube_scheduler import kube_scheduler
from shuffler.sandbox.process import TIMEOUT, Process, free_port, without_our_settings
from shuffler.sandbox.waiting import PATIENCE, enter_together, until
from shuffler.settings import Settings

PODS = POD_DETAILS.within("default")

_BEAT_INTERVAL = 0.5
_POLL_INTERVAL = 0.1
_CONCURRENCY = 16
_PATIENCE_WITH_PLUGINS = 35.0  # Longer than a `permit` holds a move by default.
_OWNERS = "custom-columns=NODE:.metadata.name,OWNER:.metadata.annotations." + keys.OWNER.replace(".", r"\.")


class Stage:
    """`run` is the command that starts a controller with that policy. Close `cleanup` before `tasks` ends."""

    def __init__(
        self,
        plane: ControlPlane,
        client: Client,
        tasks: asyncio.TaskGroup,
        screen: Screen,
        run: Sequence[str],
        policy: Policy,
        *,
        has_own_policy: bool,
    ) -> None:
        self.plane, self.screen, self.has_own_policy = plane, screen, has_own_policy
        self._client, self._tasks, self._run, self._policy = client, tasks, run, policy
        self.cleanup = contextlib.ExitStack()
        self._heartbeats: dict[str, asyncio.Task[None]] = {}
        self._settled: Owners = {}
        self._moves = 0
        moves = Handlers[Node](lambda node: self._count_move(Node(node.name), node), update=self._count_move)
        self.nodes = self._watch(NODES, moves)
        self._nm_nodes = self._watch(NM_NODES, moves)
        self.pods = self._watch(PODS, Handlers(lambda _: None)).values()
        self.invitation: dict[str, str] = {}
        """What --keep prints. A story may add to it."""

    def kubectl_line(self, *arguments: str) -> str:
        """For the user to paste into a shell."""
        kubectl = [str(self.plane.binaries.kubectl), "--kubeconfig", str(self.plane.kubeconfig)]
        return shlex.join([*kubectl, *arguments])

    async def create(
        self, resource: Resource[T], bodies: Iterable[Mapping[str, object]], per_second: float = math.inf
    ) -> None:
        """At that steady rate, if the API server keeps up."""
        began = now()

        async def create(numbered: tuple[int, Mapping[str, object]]) -> None:
            number, body = numbered
            await asyncio.sleep(began + number / per_second - now())
            await self._client.create(resource, body)

        await for_each(enumerate(bodies), create, at_once=_CONCURRENCY)

    async def delete_pods(self) -> None:
        with self.screen.working("Deleting the pods"):
            await asyncio.to_thread(self.plane.kubectl, "delete", f"--raw={PODS.path()}")
            await until(lambda: not self.pods, "the pods to go")

    async def add_scheduler(self, name: str, **spec: object) -> None:
        """Creates a Scheduler, and beats for it until it is silenced."""
        await self._client.create(SCHEDULERS, {"metadata": {"name": name}, "spec": spec})
        self._heartbeats[name] = self._start(self._beat(name))

    def silence(self, name: str) -> None:
        self._heartbeats.pop(name).cancel()

    def start_controller(self, *flags: str) -> None:
        plane, metrics, page = self.plane, f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        flags += (f"--kubeconfig={plane.kubeconfig}", f"--metrics-address={metrics}", f"--ui-address={page}")
        controller = Process([*self._run, *flags], plane.directory / "controller.log", without_our_settings())
        self.depend_on("the controller", self.cleanup.enter_context(controller), self.cleanup)
        programs = shlex.quote(f"{sysconfig.get_path('scripts')}:{plane.binaries.kubectl.parent}")
        self.invitation |= {
            "Page": f"http://{page}/",
            "Kubeconfig": str(plane.kubeconfig),
            "Metrics": f"http://{metrics}/metrics",
            "Log": str(controller.log),
            # Once it is pasted, `shuffler` and `kubectl` run in that shell, and on this cluster.
            "Shell": f'export KUBECONFIG={shlex.quote(str(plane.kubeconfig))} PATH={programs}:"$PATH"',
            "Try": self.kubectl_line("get", "nodes", "-o", _OWNERS),
        }

    async def start_kube_schedulers(
        self,
        configs: Sequence[SchedulerConfig],
        running: contextlib.ExitStack,
        needed: contextlib.ExitStack | None = None,
    ) -> list[Process]:
        """One that exits ends the demo, until `needed` is closed, or else `running`."""
        with self.screen.working(f"Starting {', '.join(config.name for config in configs)}"):
            processes = await enter_together(running, *(kube_scheduler(self.plane, each) for each in configs))
        for config, process in zip(configs, processes, strict=True):
            self.depend_on(f"kube-scheduler {config.name}", process, needed or running)
        return processes

    def depend_on(self, name: str, process: Process, until_closed: contextlib.ExitStack) -> None:
        """Ends the demo with an error if the process exits."""
        until_closed.callback(self._start(_fail_on_exit(name, process)).cancel)

    async def settle(self, waiting: str, others: Sequence[str] = ()) -> Change:
        """Waits until the beating schedulers share the machines fairly. Returns what has changed.

        `others` are those that beat by themselves.
        """
        schedulers, may_deny = [*self._heartbeats, *others], self._policy.framework.sees_moves
        with self.screen.counting_moves(waiting) as on_moves:
            started = now()
            found = await survey(self._client, Configuration(Settings(), self._policy))
            goal: Goal = partial(fewest_moves, found.nodes, schedulers)
            if self.has_own_policy:
                goal = await goal_of_policy(found, schedulers)
            # The controller asks the same plugins, and makes no move until they have answered.
            patience = _PATIENCE_WITH_PLUGINS + 2 * (now() - started) if may_deny else PATIENCE
            moves, deadline = 0, now() + patience
            while (owners := self._owners()) is None or goal(owners):
                if moves != self._moves:
                    moves, deadline = self._moves, now() + patience
                    on_moves(moves)
                if now() > deadline:
                    if owners is not None and may_deny:
                        break
                    raise ShufflerError(
                        f"the partitions are uneven, and no node has moved for {patience:.0f}s"
                    )
                await asyncio.sleep(_POLL_INTERVAL)
        change = Change(self._settled, owners, schedulers, self._moves, goal(self._settled), goal(owners))
        self._settled, self._moves = owners, 0
        return change

    def _owners(self) -> Owners | None:
        """None until each NMNode agrees with its Node."""
        owners = {name: machine.owner for name, machine in (self._nm_nodes | self.nodes).items()}
        return owners if all(owners[name] == each.owner for name, each in self._nm_nodes.items()) else None

    def _watch(self, resource: Resource[T], handlers: Handlers[T]) -> dict[str, T]:
        reflector = Reflector(self._client, resource, handlers, TIMEOUT)
        self._start(reflector.run())
        return reflector.objects

    def _count_move(self, old: Node, new: Node) -> None:
        """An NMNode that follows a Node is not a move of its own."""
        if new.kind is Kind.NODE or new.name not in self.nodes:
            self._moves += old.owner != new.owner

    async def _beat(self, name: str) -> None:
        while True:
            status = {"lastUpdateTime": wall_clock().isoformat()}
            with contextlib.suppress(KubeError):  # With --keep, the user may delete the Scheduler.
                await self._client.patch(SCHEDULERS, name, {"status": status}, "status")
            await asyncio.sleep(_BEAT_INTERVAL)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self._tasks.create_task(work)
        self.cleanup.callback(task.cancel)
        return task


async def _fail_on_exit(name: str, process: Process) -> None:
    while True:
        process.check(name)
        await asyncio.sleep(_POLL_INTERVAL)
