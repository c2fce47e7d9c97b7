"""Answers an AdmissionReview from memory. It never refuses a pod."""

from shuffler.admission.router.members import Members
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.partitions import Partitions
from shuffler.api import keys
from shuffler.api.routing import NewPod, Rule, Skip
from shuffler.cluster.state import ClusterState
from shuffler.kube.scheduling.admission import AdmissionRequest, PodBody, Unreadable, read_pod
from shuffler.planning.routing import route
from shuffler.runtime.cache import Cache
from shuffler.runtime.logs import Log

log = Log(__name__)


class Router:
    def __init__(self, state: ClusterState, metrics: RouterMetrics) -> None:
        self._state = state
        self._metrics = metrics
        self._members, self._partitions = Members(state), Partitions(state)
        self._turns = _Turns()

    def review(self, request: AdmissionRequest) -> bytes | None:
        """The JSON Patch for the pod, if it is to change. A dry run takes no turn, and is not counted."""
        try:
            match request.operation:
                case "CREATE":
                    answer = self._route(request, read_pod(request))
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

    def _route(self, request: AdmissionRequest, body: PodBody) -> bytes | Skip:
        group = body.spec.scheduler_name
        if body.is_exempt(request.namespace):
            return Skip.EXEMPT
        if not self._state.synced:
            return Skip.NOT_READY
        if not (members := self._members.of(group)):
            log.recurring("A pod names a group that no Scheduler is in", group=group[:253])
            return Skip.NO_GROUP
        if not self._members.has_fallback(group):
            log.recurring("No scheduler has the group's name, so pods that we miss stay Pending", group=group)
        pod = body.as_new(request.namespace)
        turn = self._turns.next(group, pod)
        if (chosen := route(pod, group, members, self._partitions.count(pod.selectors), turn)) is None:
            log.recurring("A pod's group has no live member", group=group)
            return Skip.NO_MEMBER
        patch = body.patch(chosen.scheduler_name, {keys.ROUTED_FROM: group, keys.ROUTED_BY: chosen.rule})
        if not request.dry_run:
            self._metrics.count(group, chosen)
            if chosen.rule is Rule.TURN:
                self._turns.take(group, pod)
        return patch


class _Turns:
    """Each workload takes turns by itself, or two that alternate would each go to half the members.

    New workloads also take turns at starting, since many have a single pod.
    """

    def __init__(self) -> None:
        self._counts = Cache[int, int](2**20)  # By hash, since selectors can be large.

    def next(self, group: str, pod: NewPod) -> int:
        return self._counts.get(hash((group, pod)), self._start(group, pod))

    def _start(self, group: str, pod: NewPod) -> int:
        alike = hash((group, pod.selectors))
        return self._counts.get(alike, alike)  # The very first starts anywhere.

    def take(self, group: str, pod: NewPod) -> None:
        following, workload = self.next(group, pod) + 1, hash((group, pod))
        if workload not in self._counts:
            self._counts.make_room(256)
            self._counts[hash((group, pod.selectors))] = following
        self._counts[workload] = following


def _keep_route(old: PodBody, new: PodBody) -> bytes | None:
    """A pod's manifest still names the group. Applied again, that would be refused as a change of name."""
    group = old.annotations.get(keys.ROUTED_FROM)
    if group and new.spec.scheduler_name == group != old.spec.scheduler_name:
        ours = {
            key: old.annotations[key] for key in (keys.ROUTED_FROM, keys.ROUTED_BY) if key in old.annotations
        }
        return new.patch(old.spec.scheduler_name, ours)
    return None
