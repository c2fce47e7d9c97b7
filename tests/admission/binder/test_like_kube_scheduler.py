"""The binder's verdicts are the real kube-scheduler's. BINDER_SEEDS=20 tries more seeds.

kube-scheduler says where each probe fits before the rivals are bound, and where afterwards. Any node of the
first kind is one that it might have chosen. The binder must refuse just those that are not of the second.
"""

import os
import queue
from itertools import product
from typing import NamedTuple

import msgspec
import pytest

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admission.binder.attempt import Attempt
from shuffler.admission.binder.judge import refusal
from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.verdict import Result
from shuffler.admission.wire.binding import NAMESPACES, binder_pods
from shuffler.admission.wire.nodes import BINDER_NODES
from shuffler.admission.wire.volumes import ATTACH_LIMITS, VOLUME_SUMMARIES
from shuffler.kube.claims import VOLUME_CLAIMS
from testbed.kube_scheduler import KubeScheduler
from testbed.router import Router
from tests.admission.binder.extender import PATIENCE, extender
from tests.admission.binder.objects import bind
from tests.admission.binder.scene import ALL_NAMESPACES, FAR, UNCOUNTED, Actor, Scene
from tests.admission.pods import metric, pod, pods_in
from tests.support.waiting import eventually

JUDGE, RIVAL = "judge", "rival"
# When the probes are created, the rivals bound, and the probes' binds first judged.
CREATED, BOUND, TRIED = 100.0, 101.0, 101.1
CAUTIOUS = Result.SPREAD, Result.AFFINITY


@pytest.fixture
def minor(cluster):
    return int(cluster.get("/version")["minor"])


@pytest.fixture(params=range(int(os.environ.get("BINDER_SEEDS", "1"))))
def scene(request, cluster, minor):
    """With all but its rivals and probes in the cluster."""
    scene = Scene(request.param, minor)
    for collection, body in scene.objects:
        cluster.create(collection, body)
    for each in scene.old:
        cluster.create(pods_in(each.namespace), each.body(JUDGE, nodeName=each.node))
        if each.leaving:
            cluster.delete(f"{pods_in(each.namespace)}/{each.name}")
    return scene


class Judge:
    """A kube-scheduler that is made to tell every node that a pod fits."""

    def __init__(self, cluster, stack, *, binds):
        self._cluster, self._binds = cluster, binds
        self._fitting, self._marks = {}, queue.SimpleQueue()
        base = stack.enter_context(extender(self._note))
        base["profiles"] = [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}]
        stack.enter_context(
            KubeScheduler(cluster.control_plane, SchedulerConfig(JUDGE, confined=False, base=base, qps=5000))
        )

    def fitting(self, actors):
        """Creates the pods, and returns the nodes of each."""
        self._catch_up()
        self._fitting = {}
        for each in actors:
            self._cluster.create(pods_in(each.namespace), each.body(JUDGE))
        self._catch_up()
        return {each.name: self._fitting.get(each.name, set()) for each in actors}

    def _catch_up(self):
        """It takes pods in order, and does not call its extender for one that fits nowhere."""
        name = self._cluster.create(pods_in(FAR), pod(None, JUDGE, 0))["metadata"]["name"]
        while self._marks.get(timeout=PATIENCE) != name:
            pass

    def _note(self, name, nodes):
        self._fitting[name] = set(nodes)
        self._marks.put(name)
        return nodes if self._binds else []


def read(cluster, resource):
    listing = msgspec.defstruct("Listing", [("items", list[resource.body])])
    items = msgspec.json.decode(cluster.request("GET", resource.path()).content, type=listing).items
    return {each.name: each for each in map(resource.convert, items)}


def ledger_of(cluster, pods):
    ledger = Ledger()
    ledger.nodes.update(read(cluster, BINDER_NODES))
    ledger.claims.update(read(cluster, VOLUME_CLAIMS))
    ledger.volumes.update(read(cluster, VOLUME_SUMMARIES))
    ledger.attach_limits.update(read(cluster, ATTACH_LIMITS))
    ledger.namespaces.update(read(cluster, NAMESPACES))
    for each in pods.values():
        ledger.update_pod(None, each, CREATED)
    return ledger


class Pair(NamedTuple):
    node: str
    fits: bool  # As kube-scheduler says, with the rivals bound.
    refused_by: Result | None
    probe: Actor


class Comparison:
    """Of the binder's verdicts with kube-scheduler's, on a ledger in which the rivals still wait."""

    def __init__(self, cluster, scene, minor, judge):
        self._scene, resource = scene, binder_pods(lambda: minor)
        for each in scene.rivals:
            cluster.create(pods_in(each.namespace), each.body(RIVAL))
        self._before, self._waiting = judge.fitting(scene.probes), read(cluster, resource)
        for namespace in ALL_NAMESPACES:
            cluster.delete(f"{pods_in(namespace)}?fieldSelector=spec.schedulerName={JUDGE},spec.nodeName=")
        for each in scene.rivals:
            bind(cluster, each.namespace, each.name, each.node).raise_for_status()
        self._after, self._bound = judge.fitting(scene.probes), read(cluster, resource)
        self._cluster = cluster
        self.start_afresh()

    def start_afresh(self):
        self._ledger = ledger_of(self._cluster, self._waiting)

    def admit_rivals(self):
        for each in self._scene.rivals:
            self._ledger.reserve(self._waiting[each.key], self._ledger.nodes[each.node], RIVAL, BOUND)

    def see_rivals(self):
        for each in self._scene.rivals:
            self._ledger.update_pod(self._waiting[each.key], self._bound[each.key], BOUND)

    def refuse_probes(self, time):
        for each in self._scene.probes:
            self._ledger.refuse(self._waiting[each.key], "", Result.SPREAD, time)

    def verdicts(self, time):
        ledger = self._ledger
        for probe in self._scene.probes:
            ours, fitting = self._waiting[probe.key], self._after[probe.name]
            for node in sorted(self._before[probe.name] | fitting):
                verdict = refusal(Attempt(ledger, ours, ours.needs, ledger.nodes[node], JUDGE, time))
                yield Pair(node, node in fitting, verdict and verdict.result, probe)


def test_the_binder_refuses_the_nodes_that_a_rival_has_ruled_out_for_kube_scheduler(
    cluster, stack, scene, minor
):
    comparison = Comparison(cluster, scene, minor, Judge(cluster, stack, binds=False))

    # A rival that is still on its way at a retry is as new as at the first try.
    comparison.admit_rivals()
    comparison.refuse_probes(TRIED)
    assert [each for each in comparison.verdicts(TRIED + 1) if not each.fits and not each.refused_by] == []

    comparison.start_afresh()
    for step in (comparison.admit_rivals, comparison.see_rivals):
        step()
        first = list(comparison.verdicts(TRIED))
        assert [each for each in first if not each.fits and not each.refused_by] == []
        assert [each for each in first if each.fits and each.refused_by not in (None, *CAUTIOUS)] == []

    # At a retry a spread is counted. That is exact where the pods that it selects have it too.
    comparison.refuse_probes(TRIED)
    second = [
        each for each in comparison.verdicts(TRIED + 1) if each.probe.topic not in ("affinity", UNCOUNTED)
    ]
    assert [each for each in second if each.fits == bool(each.refused_by)] == []

    # Once the scheduler has had time to see the rivals, no caution is left.
    comparison.refuse_probes(TRIED + 1)
    assert [each for each in comparison.verdicts(TRIED + 3) if each.fits and each.refused_by] == []

    if scene.seed == 0:  # Another may leave a topic untried.
        # The first node is full for every probe. Each topic must be refused elsewhere too, and fit.
        tried = {(each.probe.topic, each.fits) for each in first if each.node != scene.nodes[0]}
        assert set(product({each.topic for each in scene.probes}, (True, False))) - tried == {
            ("pod count", False)
        }


def test_a_scheduler_that_is_alone_is_never_refused(cluster, stack, scene):
    router = stack.enter_context(Router(cluster.control_plane, []))
    eventually(lambda: metric(router, "leader_election_master_status"))
    actors = [*scene.rivals, *scene.probes]

    fitting = Judge(cluster, stack, binds=True).fitting(actors)

    placed = {name for name, nodes in fitting.items() if nodes}

    def all_are_bound():
        pods = cluster.get("/api/v1/pods", fieldSelector="spec.nodeName=")["items"]
        return not placed & {each["metadata"]["name"] for each in pods}

    eventually(all_are_bound)
    results = {each: metric(router, "shuffler_binds_total", scheduler=JUDGE, result=each) for each in Result}
    assert results.pop(Result.ADMITTED) >= len(placed) > len(actors) / 2
    assert not any(results.values()), results
