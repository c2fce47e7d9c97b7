"""A cluster on virtual time with real binders in it, and the way of a bind through the API server."""

import asyncio
import math
import random
from dataclasses import dataclass

from prometheus_client import CollectorRegistry

from shuffler.admission.binder.binder import Binder, Endpoint
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.verdict import Verdict
from shuffler.admission.values import Bind
from shuffler.api import keys
from shuffler.api.objects import Scheduler, SchedulerSpec
from shuffler.kube.client import Client
from shuffler.kube.election import BINDER_LEASE_NAME
from shuffler.runtime.timing import now
from shuffler.units import format_time
from tests.simulation.binder.pods import CLAIMS, PODS, Pod, claim_body, node_body
from tests.simulation.loop import Process, VirtualEnvironment
from tests.simulation.network import Link
from tests.simulation.world import LEADER_LEASES, NODES, World, wall_clock

FAIL_CLOSED = "b", "c", "d"
_MEMBERS = [
    Scheduler("a", spec=SchedulerSpec(group="shards", adopts=("shards",))),
    *(Scheduler(name, spec=SchedulerSpec(group="shards")) for name in FAIL_CLOSED),
]
_WEBHOOK_TIMEOUT = 5
_LONGEST_REQUEST = 34


@dataclass
class BindFaults:
    """Each is a chance."""

    slow: float = 0  # Of a message to or from a replica.
    lost: float = 0
    failed: float = 0  # Of an admitted bind.
    late: float = 0
    unanswered: float = 0  # Its scheduler takes it for failed, and may do so before it lands.


@dataclass(eq=False)
class Request:
    """One bind, and what became of it."""

    pod: Pod
    node: str
    chosen_at: float
    verdict: Verdict | None = None  # None: the API server got no answer.
    judged_by: "Replica | None" = None
    judged_at: float = math.inf
    landed_at: float = math.inf

    def __str__(self):
        result = self.verdict.result if self.verdict else "no answer"
        leader = self.judged_by.link.name if self.judged_by else "no leader"
        times = f"chosen {self.chosen_at:.3f}, judged {self.judged_at:.3f}, landed {self.landed_at:.3f}"
        return f"{self.pod.name} of {self.pod.scheduler} to {self.node}: {result}, by {leader} ({times})"


class _Binder(Binder):
    """Notes when it gave a verdict as leader, which a standby may pass on much later."""

    async def as_leader(self, bind, *deadline):
        if verdict := await super().as_leader(bind, *deadline):
            self.note(bind)
        return verdict


class Replica(Process):
    def __init__(self, cluster, name):
        super().__init__()
        self.link = Link(cluster.api, random.Random(cluster.rng.random()), name)
        environment = VirtualEnvironment(random.Random(cluster.rng.random()), **cluster.environment)
        self.binder = _Binder(
            Client(self.link, random=environment.random),
            cluster.settings,
            BinderMetrics(CollectorRegistry()),
            lambda: Endpoint(name, "fingerprint"),
            cluster.ask_peer,
            wall_clock,
            environment,
        )
        self.binder.note = lambda bind: cluster.note(bind, self)
        self.binder.groups.update(_MEMBERS)
        self.running, self.stopping = True, False
        self._tasks = []
        self.task = self.begin(self.binder.run())

    def begin(self, coroutine):
        self._tasks = [task for task in self._tasks if not task.done()]
        self._tasks.append(asyncio.create_task(coroutine, context=self.context))
        return self._tasks[-1]

    def terminate(self, shutdown_delay=2):
        """SIGTERM."""

        async def hand_over():
            await asyncio.gather(self.binder.hand_over(), asyncio.sleep(shutdown_delay))
            self.stop()

        self.stopping = True
        self.begin(hand_over())

    def stop(self):
        """SIGKILL: requests on their way still land, and nothing more is sent."""
        self.thaw()
        if self.running:
            self.running = False
            self.link.connect(False)
            for task in self._tasks:
                task.cancel()


class Cluster(World):
    def __init__(self, settings, seed=0):
        super().__init__(settings, seed)
        self.bind_faults = BindFaults()
        self.longest_write = 0.02  # From a bind's admission until it lands, unless it is late.
        self.nodes = []
        self.pods = {}  # By UID, also those that are gone.
        self.present = {}  # The UID of each pod that exists.
        self.placed = {}  # The node of each of those that is bound.
        self.requests = []
        self.on_landing = lambda request: None
        self._under_review = {}  # By the identity of their `Bind`.

    # Nodes and pods

    def add_nodes(self, *names):
        self.nodes += names
        for name in names:
            self.api.create(NODES, node_body(name))

    def tainted(self):
        taints = {name: self.api.get(NODES, name).get("spec", {}).get("taints", ()) for name in self.nodes}
        return [name for name in self.nodes if any(each["key"] == keys.HELD for each in taints[name])]

    def add_pod(self, pod):
        if pod.claim and pod.claim not in self.api.objects[CLAIMS]:
            self.api.create(CLAIMS, claim_body(pod.claim))
        uid = self.present[pod] = self.api.create(PODS, pod.body())["metadata"]["uid"]
        self.pods[uid] = pod
        return pod

    def patch_pod(self, pod, patch):
        if pod in self.present:
            self.api.patch(PODS, pod.name, patch)

    def nominate(self, pod, node):
        self.patch_pod(pod, {"status": {"nominatedNodeName": node}})

    def evict(self, pod, grace):
        self.patch_pod(pod, {"metadata": {"deletionTimestamp": format_time(wall_clock())}})
        asyncio.get_running_loop().call_later(grace, self.delete_pod, pod)

    def delete_pod(self, pod):
        if self.present.pop(pod, None):
            self.placed.pop(pod, None)
            self.api.delete(PODS, pod.name)

    # Replicas

    def start(self):
        self.replicas.append(Replica(self, f"replica-{len(self.replicas)}"))
        return self.replicas[-1]

    def leader(self):
        """The replica that the Lease names, whatever it thinks itself."""
        lease = self.api.objects[LEADER_LEASES].get(BINDER_LEASE_NAME)
        holder = lease and lease["spec"]["holderIdentity"]
        return next((each for each in self.running() if each.binder.election.identity == holder), None)

    async def ask_peer(self, endpoint, bind):
        [replica] = (each for each in self.replicas if each.link.name == endpoint.address)
        return await self._call(replica, lambda: replica.binder.as_leader(bind))

    def note(self, bind, replica):
        if request := self._under_review.get(id(bind)):
            request.judged_by, request.judged_at = replica, now()

    # Binds

    async def bind(self, pod, uid, node, chosen_at):
        """Whether the scheduler hears that the pod is bound."""
        request, faults, rng = Request(pod, node, chosen_at), self.bind_faults, self.rng
        self.requests.append(request)
        deadline = now() + _LONGEST_REQUEST
        ready = [each for each in self.running() if each.binder.cache.synced]
        admitted = await self.review(request, uid, rng.choice(ready) if ready else None)
        if not admitted or rng.random() < faults.failed:
            return False
        late = rng.random() < faults.late
        delay = rng.uniform(0, rng.choice((4.5, deadline - now())) if late else self.longest_write)
        asyncio.get_running_loop().call_later(delay, self.land, request)
        if rng.random() < faults.unanswered:
            await asyncio.sleep(rng.uniform(0, 2 * delay))
            return False
        await asyncio.sleep(delay)
        return request.landed_at <= now()

    async def review(self, request, uid, replica):
        """Whether admission lets it through."""
        pod = request.pod
        user = f"system:serviceaccount:kube-system:kube-scheduler-{pod.scheduler}"
        bind = Bind("default", pod.name, uid, request.node, user)
        self._under_review[id(bind)] = request
        try:
            async with asyncio.timeout(_WEBHOOK_TIMEOUT):
                request.verdict = replica and await self._call(replica, lambda: replica.binder.review(bind))
        except TimeoutError:
            pass
        finally:
            del self._under_review[id(bind)]
        return not request.verdict.reason if request.verdict else pod.scheduler not in FAIL_CLOSED

    def land(self, request):
        pod = request.pod
        if pod in self.present and pod not in self.placed:
            request.landed_at = now()
            self.on_landing(request)
            self.placed[pod] = request.node
            bound = {
                "type": "PodScheduled",
                "status": "True",
                "lastTransitionTime": format_time(wall_clock()),
            }
            self.patch_pod(pod, {"spec": {"nodeName": request.node}, "status": {"conditions": [bound]}})

    async def _call(self, replica, handle):
        """None if the connection breaks. The replica goes on with a request whose caller has given up."""
        if not (await self._travel() and replica.running):
            return None
        task = replica.begin(handle())
        await asyncio.wait([task])
        return task.result() if not task.cancelled() and await self._travel() else None

    async def _travel(self):
        faults, rng = self.bind_faults, self.rng
        await asyncio.sleep(rng.uniform(0, 4 if rng.random() < faults.slow else 0.004))
        return rng.random() >= faults.lost
