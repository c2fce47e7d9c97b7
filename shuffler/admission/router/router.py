"""Answers an AdmissionReview from memory. It never refuses a pod."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from shuffler.admission.binder.cache import Cache
from shuffler.admission.groups import Groups
from shuffler.admission.reviews import AdmissionRequest, Unreadable
from shuffler.admission.router.backlog import Backlog
from shuffler.admission.router.members import Members
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.nodes import Nodes
from shuffler.admission.router.pods import PodBody, read_pod
from shuffler.admission.router.room import places_taken, sizes_to_try
from shuffler.admission.router.rules import Group, Route, Situation, Skip, route
from shuffler.admission.router.services import Services
from shuffler.admission.router.turns import Turns
from shuffler.admission.values import NewPod, Tie, Waiter
from shuffler.admission.wire.routing import (
    DEVICE_CLASSES,
    default_spread_key,
    main_requests,
    requests_devices,
    spreading_controller,
)
from shuffler.api import keys
from shuffler.api.pods import DEFAULT_SCHEDULER, Rule
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import now

log = Log(__name__)

# With more, few can gain by preempting. The queue at one member would cost more than their race for victims.
_MOST_WAITING_PER_VICTIM = 10
_NAMESPACE_WAIT, _NAMESPACE_POLL = 0.5, 0.02


class Router:
    """It has its nodes and pods from the binder's cache."""

    def __init__(
        self,
        state: ClusterState,
        groups: Groups,
        cache: Cache,
        client: Client,
        metrics: RouterMetrics,
        watch_afresh: Callable[[], None],
    ) -> None:
        self._state, self._groups, self._cache, self._metrics = state, groups, cache, metrics
        self._nodes, self._backlog, self._turns = Nodes(cache.ledger), Backlog(), Turns()
        self._members = Members(state, groups, client, self._nodes.sizes, watch_afresh)
        self._devices = Reflector(
            client, DEVICE_CLASSES, Handlers(lambda _: None), state.settings.watch_timeout
        )
        self._services = Services(client, state.settings.watch_timeout)
        cache.on_node.append(self._nodes.update_node)
        cache.on_pod += self._nodes.update_pod, self._backlog.update_pod

    @property
    def nodes(self) -> Nodes:
        return self._nodes

    @property
    def problem(self) -> str | None:
        """Why it cannot route yet."""
        if not self._state.synced:
            return "the Leases have not been read"
        return self._cache.problem or (None if self._devices.tried else self._devices.problem)

    async def run(self) -> None:
        await run_all(self._members.run, self._devices.run, self._services.run)

    def follow_groups(self) -> None:
        self._members.invalidate()
        self._metrics.follow(self._groups)
        if problem := self._groups.rollout.problem:
            log.recurring("Leaving pods with the cluster's own scheduler", problem=problem)
        self._services.follow(needed=bool(self._groups.spreading))

    async def review(self, request: AdmissionRequest) -> bytes | None:
        """The JSON Patch for the pod, if it is to change. A dry run leaves no trace, and is not counted."""
        try:
            match request.operation:
                case "CREATE":
                    answer = await self._route(request, read_pod(request))
                case "UPDATE":
                    return _keep_route(read_pod(request, old=True), read_pod(request))
                case _:
                    return None
        except Unreadable as error:
            log.recurring("Cannot route a pod", namespace=request.namespace[:63], problem=str(error))
            answer = Skip.UNREADABLE
        if isinstance(answer, bytes):
            return answer
        if not request.dry_run:
            self._metrics.skipped[answer].inc()
        return None

    async def _route(self, request: AdmissionRequest, body: PodBody) -> bytes | Skip:
        name = body.spec.scheduler_name
        if body.is_exempt(request.namespace):
            return Skip.EXEMPT
        if earlier := body.earlier_route():
            return body.patch(earlier, {})
        if self.problem:
            return Skip.NOT_READY
        if name == DEFAULT_SCHEDULER and self._groups.rollout.namespaces:
            await self._await_namespace(request.namespace)
        if not (group := self._members.of(name)):
            log.recurring("A pod names a group that no Scheduler is in", group=name[:253])
            return Skip.NO_GROUP
        if name not in self._groups.served:
            log.recurring("No scheduler has the group's name, so pods that we miss stay Pending", group=name)
        pod = self._read(request.namespace, body, name)
        if (chosen := await self._choose(pod, group)) is None:
            log.recurring("A pod's group has no live member", group=name)
            return Skip.NO_MEMBER
        member = chosen.scheduler_name
        notes = {keys.ROUTED_FROM: name, keys.ROUTED_BY: chosen.rule, keys.ROUTED_TO: member}
        patch = body.patch(member, notes, new=True)
        if not request.dry_run:
            self._metrics.count(name, chosen)
            counted = () if pod.gated else main_requests(pod.requests)
            self._backlog.expect(
                Waiter(member, pod.key, counted, chosen.rule is Rule.DEVICES, hash(pod.selectors))
            )
            if chosen.rule is Rule.TURN:
                self._turns.take(name, pod)
        return patch

    async def _await_namespace(self, name: str) -> None:
        """A namespace and its first pods are often applied together, and the watch may be behind."""
        deadline = now() + _NAMESPACE_WAIT
        while name not in self._cache.ledger.namespaces and now() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_NAMESPACE_POLL)

    def _read(self, namespace: str, body: PodBody, group: str) -> NewPod:
        """With what the cluster adds to the pod's own words."""
        pod, metadata = body.as_new(namespace), body.metadata
        if requests_devices(pod.requests, self._devices.objects.values()):
            pod = replace(pod, claims_devices=True)
        if group in self._groups.spreading and not (pod.key or body.spec.topology_spread_constraints):
            owners = metadata.owner_references
            if spreading_controller(owners) or self._services.select(namespace, metadata.labels or {}):
                pod = replace(pod, key=default_spread_key(namespace, owners))
        return pod

    async def _choose(self, pod: NewPod, group: Group) -> Route | None:
        """Just after the members or the rollout have changed, another replica may send a gang elsewhere.

        So a new key that the change has moved waits until the watch would show such a pod.
        """
        situation = self._situation(pod, group)
        chosen = route(pod, group, situation)
        if chosen and pod.key and pod.key.tie is not Tie.TOPOLOGY:
            for until, earlier in list(self._members.earlier(group.name)):
                if route(pod, earlier, situation) != chosen:
                    await asyncio.sleep(until - now())
                    group = self._members.of(group.name) or group
                    return route(pod, group, self._situation(pod, group))
        return chosen

    def _situation(self, pod: NewPod, group: Group) -> Situation:
        key, namespace = pod.key, self._cache.ledger.namespaces.get(pod.namespace)
        return Situation(
            self._nodes.count(pod.selectors),
            self._backlog.with_key(key) if key else {},
            bool(self._devices.objects),
            (not key or key.tie is Tie.TOPOLOGY) and self._must_preempt(pod, group),
            0 if key else self._turns.next(group.name, pod),
            self._backlog.with_devices(),
            namespace.labels if namespace else None,
            not (key or pod.gated) and self._must_wait(pod, group),
            self._backlog.lengths(),
        )

    def _must_wait(self, pod: NewPod, group: Group) -> bool:
        """Whether the pods like it that wait already will take all the room that it could use.

        Only two thirds of them count, since a third of the places may be missed. A pod that may use no node
        races for no slot: it waits for new nodes, which may come all at once.
        """
        ahead = self._backlog.alike(main_requests(pod.requests), hash(pod.selectors), group.names.keys())
        nodes = self._nodes.usable(pod, (each.name for each in group.members))
        return bool(nodes) and not self._nodes.have_places(1 + 2 * ahead // 3, pod.requests, nodes)

    def _must_preempt(self, pod: NewPod, group: Group) -> bool:
        """A place is kept spare for each member, since other replicas route pods too."""
        if not (pod.preempts and self._nodes.runs_pod_below(pod.priority)):
            return False
        nodes = self._nodes.usable(pod, (each.name for each in group.members))
        waiting = {name: self._backlog.requested(name, group.names.keys()) for name, _ in pod.requests}
        for size in sizes_to_try(pod.requests, waiting):
            wanted = places_taken(size, waiting) + len(group.members)
            if self._nodes.have_places(wanted, size, nodes, alone=pod.alone_on_node):
                return False
        return self._nodes.have_victims(1 + waiting["pods"] // _MOST_WAITING_PER_VICTIM, pod.priority, nodes)


def _keep_route(old: PodBody, new: PodBody) -> bytes | None:
    """A pod's manifest still names the group. Applied again, that would be refused as a change of name."""
    if new.spec.scheduler_name == old.annotations.get(keys.ROUTED_FROM) != old.spec.scheduler_name:
        ours = {key: old.annotations[key] for key in keys.ROUTED if key in old.annotations}
        return new.patch(old.spec.scheduler_name, ours)
    return None
