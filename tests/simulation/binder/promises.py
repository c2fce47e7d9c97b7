"""The binder's promises, judged by the binds that land and by the Lease, and never by its ledger."""

import asyncio

from shuffler.admission.binder.verdict import Result
from shuffler.kube.election import BINDER_LEASE_NAME
from shuffler.runtime.timing import now
from tests.simulation.binder.cluster import FAIL_CLOSED
from tests.simulation.binder.pods import KUBELETS_RULES, conflicts, fits
from tests.simulation.promises import require

_LONGEST_LAG = 2  # Of a scheduler's watch. Beyond it, only the kubelet's rules are promised.


class Bookings:
    """Looks at each bind as it lands."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._takeovers = []  # When the Lease went to another replica.
        self._holder = None
        self._landed = {}  # The request of each pod.
        self._broken = []
        cluster.api.observers.append(self._follow_lease)
        cluster.on_landing = self._land

    def check(self):
        for promise, detail in self._broken:
            require(False, promise, detail)

    def _follow_lease(self, change):
        holder = change.name == BINDER_LEASE_NAME and change.after["spec"]["holderIdentity"]
        if holder and holder != self._holder:
            self._holder = holder
            self._takeovers.append(now())

    def _land(self, request):
        self._landed[request.pod] = request
        if request.pod.scheduler in FAIL_CLOSED and request.verdict.result is not Result.ADMITTED:
            self._broken.append(("Closed", request))
        if not self._guarded(request):
            return
        placed = self._cluster.placed
        known = {pod: node for pod, node in placed.items() if self._known(self._landed[pod], request)}
        for rule, pods in conflicts(request.pod, request.node, known):
            others = [self._landed[pod] for pod in pods]
            # A scheduler that takes its own bind for failed double-books without a binder too.
            rivals = any(pod.scheduler != request.pod.scheduler for pod in pods)
            if rivals and (rule in KUBELETS_RULES or not _beyond_limits(request, *others)):
                self._broken.append(
                    ("Booked once", f"{rule}: {request}, beside {'; '.join(map(str, others))}")
                )

    def _guarded(self, request):
        """A leader has admitted it, and it has not landed late under another."""
        if not request.verdict or request.verdict.result is not Result.ADMITTED:
            return False
        settings, judged, landed = self._cluster.settings, request.judged_at, request.landed_at
        late = landed - judged > settings.leader_elect_lease_duration - settings.leader_elect_renew_deadline
        return not (late and any(judged < time < landed for time in self._takeovers))

    def _known(self, other, request):
        """A leader must know of every guarded bind, and of all that landed before it took over."""
        return self._guarded(other) or any(other.landed_at < t <= request.judged_at for t in self._takeovers)


def _beyond_limits(one, other):
    """Whether nothing is promised for two binds that break a rule which the kubelet does not check."""
    first, second = sorted((one, other), key=lambda each: min(each.judged_at, each.landed_at))
    if first.landed_at < second.chosen_at - _LONGEST_LAG:
        return True
    if second.judged_by in (None, first.judged_by):
        return False
    # A pod without rules does not wait for a new leader to learn what is on other nodes.
    return first.node != second.node and not (second.pod.avoids or second.pod.claim)


def check_never_refused(cluster):
    for request in cluster.requests:
        require(not (request.verdict and request.verdict.reason), "No refusal without a rival", request)


async def check_settled(cluster, within):
    """Every pod that fits is bound, and no replica has a reservation, and no node our taint."""

    def left():
        for pod in cluster.present:
            if pod not in cluster.placed and any(fits(pod, node, cluster.placed) for node in cluster.nodes):
                return "None for ever", f"{pod.name} fits, and is not bound"
        for replica in cluster.running():
            if replica.binder.cache.ledger.reservations:
                return "Nothing left", f"{replica.link.name} has a reservation"
        return (nodes := cluster.tainted()) and ("Nothing left", f"{nodes} are tainted")

    deadline = now() + within
    while problem := left():
        require(now() < deadline, *problem)
        await asyncio.sleep(1)
