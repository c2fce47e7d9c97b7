"""Four members race for a few slots, while the binder's leader, the API server or the certificate goes."""

import asyncio
import itertools
import json
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from shuffler.admission.certificate.trust import SECRET
from shuffler.api.keys import ROUTE
from shuffler.errors import ShufflerError
from shuffler.kube.resources import SCHEDULERS
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.waiting import enter_together, until
from testbed import programs
from testbed.cluster import PODS, Cluster, open_cluster
from testbed.control_plane import ControlPlane
from testbed.judging.record import Record, recording
from testbed.metrics import binds, leads
from testbed.programs import GROUP
from testbed.races.racers import add_nodes, racer
from testbed.router import Router
from testbed.stand_ins.service import Service

_CORES = {f"node-{number}": 3 for number in range(4)}  # Each pod takes one.
_INTERVAL = 0.05  # Between new pods.
_LIFE = 0.4  # Of a pod, once it is bound.
_MOST_WAITING = 10  # For one member.
_ENOUGH_BINDS = 10
_SECRET = f"/api/v1/namespaces/default/secrets/{SECRET}"


@dataclass
class Race:
    plane: ControlPlane
    cluster: Cluster
    service: Service
    replicas: Sequence[Router]
    record: Record
    pace: float

    @property
    def disruptions(self) -> Mapping[str, Callable[[], Awaitable[None]]]:
        return {
            "Nothing": self._go_on,
            "SIGTERM": lambda: self._end_leader(signal.SIGTERM),
            "SIGKILL": lambda: self._end_leader(signal.SIGKILL),
            "SIGSTOP": self._freeze_leader,
            "The certificate is renewed": self._renew_certificate,
            "The API server is killed and started": self._restart_api_server,
        }

    async def longest_pause(self, disruption: Callable[[], Awaitable[None]]) -> float:
        """Between two binds of the members that need a leader, from before it until all is well again."""
        await self._go_on()
        first = len(self._guarded_binds()) - 1
        await disruption()
        await self._go_on()
        return max(later - earlier for earlier, later in itertools.pairwise(self._guarded_binds()[first:]))

    async def refusals(self) -> int:
        """For lack of room, by the replicas that run now."""
        return sum([(await binds(each))["requests"] for each in self.replicas])

    def _guarded_binds(self) -> list[float]:
        return [life.bound for life in self.record.bound if life.pod.spec.scheduler_name != GROUP]

    async def _go_on(self) -> None:
        enough = len(self._guarded_binds()) + _ENOUGH_BINDS * self.pace
        await until(lambda: len(self._guarded_binds()) >= enough, "binds to go on")

    async def _leader(self) -> Router:
        while True:
            for replica in self.replicas:
                if await leads(replica):
                    return replica
            await self._go_on()

    async def _end_leader(self, number: int) -> None:
        leader = await self._leader()
        leader.process.signal(number)
        self.service.endpoints.remove(leader.port)
        await until(lambda: leader.process.returncode is not None, "the leader to exit")
        leader.kill()
        await self._go_on()
        await asyncio.to_thread(leader.start)
        self.service.endpoints.append(leader.port)

    async def _freeze_leader(self) -> None:
        """It stays in the Service, and wakes with reviews to answer after another has taken over."""
        leader = await self._leader()
        leader.process.signal(signal.SIGSTOP)
        await self._go_on()
        await self._go_on()
        leader.process.signal(signal.SIGCONT)

    async def _renew_certificate(self) -> None:
        def issued() -> list[int]:
            return [each.process.output().count("Serving a new certificate") for each in self.replicas]

        before = issued()
        await self.cluster.patch(_SECRET, {"data": None})
        await until(lambda: all(map(int.__gt__, issued(), before)), "new certificates")
        self.service.cut()

    async def _restart_api_server(self) -> None:
        self.plane.kill_apiserver()
        await asyncio.to_thread(self.plane.start_apiserver)


@asynccontextmanager
async def racing(
    plane: ControlPlane,
    members: Sequence[str],
    flags: Sequence[str] = (),
    pace: float = 1,
    **configuration: object,
) -> AsyncIterator[Race]:
    """Needs a cluster with no nodes, pods or Schedulers. `flags` are the router's.

    At a lower `pace` fewer pods arrive and wait, and each stays longer, so the nodes are as full.
    """
    async with AsyncExitStack() as stack:
        running, enter = stack.enter_context(ExitStack()), stack.enter_async_context
        cluster, service = await enter(open_cluster(plane)), Service()
        await add_nodes(cluster, _CORES)
        for name in dict.fromkeys([GROUP, *members]):
            await cluster.create(SCHEDULERS, {"metadata": {"name": name}, "spec": {"group": GROUP}})
        await enter(service.listening())
        flags = ["--shutdown-delay=1s", *flags]
        first, second = (Router(plane, [GROUP], flags=flags, own_certificate=True) for _ in range(2))
        await enter_together(running, first)
        running.callback(second.kill)
        await asyncio.to_thread(second.start)
        service.endpoints += first.port, second.port
        for each in first.configurations(service.port):
            await asyncio.to_thread(plane.apply, json.dumps(each))
        await programs.start_kube_schedulers(
            plane, running, [racer(name, **configuration) for name in members]
        )
        record = await enter(recording(cluster.session, "default"))
        turning = (await enter(asyncio.TaskGroup())).create_task(_turn_over(cluster, record, members, pace))
        yield Race(plane, cluster, service, (first, second), record, pace)
        turning.cancel()


async def _turn_over(cluster: Cluster, record: Record, members: Sequence[str], pace: float) -> None:
    """A pod is deleted only after the record has it bound."""
    for number, member in enumerate(itertools.cycle(members)):
        await asyncio.sleep(_INTERVAL / pace)
        lives, old = record.present, time.monotonic() - _LIFE / pace
        with suppress(ShufflerError):  # The API server is away, or the record is behind.
            backlog = sum(life.pod.spec.scheduler_name == member for life in record.pending)
            if backlog < _MOST_WAITING * pace:
                body = pod_body(f"pod-{number}", member, 1)
                body["metadata"] = {"name": f"pod-{number}", "labels": {ROUTE: "false"}}
                await cluster.create(PODS, body)
            for life in (each for each in lives if each.bound < old):
                await cluster.delete(PODS.path(life.pod.name))
