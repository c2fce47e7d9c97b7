"""For each pod and node, our verdict is the real kube-scheduler's. FIT_SEEDS=50 tries more seeds."""

import os
from collections import defaultdict
from contextlib import ExitStack

import msgspec
import pytest
from msgspec.structs import replace

from shuffler.cluster.pods import Pods
from shuffler.kube.scheduling.nodes import NODE_SUMMARIES
from shuffler.kube.scheduling.pods import POD_SUMMARIES
from shuffler.kube.scheduling.volumes import CLAIM_SUMMARIES, STORAGE_CLASS_SUMMARIES, VOLUME_SUMMARIES
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.snapshot import NodeState
from tests.kube.scheduling.cases import CLAIMS, FIELD, NAMESPACE, NODES, PODS, SCHEDULER, VOLUMES, Cases
from tests.kube.scheduling.judge import Judge
from tests.support.waiting import eventually


@pytest.fixture
def create(cluster):
    """Creates an object with its status. All are gone after the test."""

    def create(collection, body):
        cluster.create(collection, body)
        path = f"{collection}/{body['metadata']['name']}"
        if collection not in (NODES, PODS):
            stack.callback(remove, collection, path)
        if "status" in body and collection != NODES:
            cluster.patch(f"{path}/status", {"status": body["status"]})

    def remove(collection, path):
        cluster.delete(path)
        if collection in (CLAIMS, VOLUMES):
            cluster.patch(path, {"metadata": {"finalizers": None}})

    cluster.request("POST", "/api/v1/namespaces", json={"metadata": {"name": NAMESPACE}})
    with ExitStack() as stack:
        stack.callback(cluster.delete, f"/api/v1/namespaces/{NAMESPACE}/events")
        stack.callback(cluster.delete, f"{PODS}?gracePeriodSeconds=0")
        yield create


def read(cluster, resource):
    listing = msgspec.defstruct("Listing", [("items", list[resource.body])])
    items = msgspec.json.decode(cluster.request("GET", resource.path()).content, type=listing).items
    return {each.name: each for each in map(resource.convert, items)}


def read_pods(cluster):
    pods = Pods()
    pods.nodes, pods.volumes = read(cluster, NODE_SUMMARIES), read(cluster, VOLUME_SUMMARIES)
    pods.storage_classes = read(cluster, STORAGE_CLASS_SUMMARIES)
    for claim in read(cluster, CLAIM_SUMMARIES).values():
        pods.update_claim(None, claim)
    for pod in read(cluster, POD_SUMMARIES.within(NAMESPACE)).values():
        pods.update_pod(None, pod, 0)
    return pods


def our_verdicts(pods, fit, name):
    """The nodes that have room, and the others that would have it after preemption."""
    pod = pods.demand(f"{NAMESPACE}/{name}", SCHEDULER)
    free = fit.fitting(replace(pod, workload=replace(pod.workload, preempts=False)))
    both = free, fit.with_room(pod.workload, fit.allowed(pod) & ~free)
    return tuple({each.node.name for n, each in enumerate(fit.nodes) if nodes >> n & 1} for nodes in both)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FIT_SEEDS", "1"))))
def test_a_pod_fits_the_nodes_that_kube_scheduler_says_it_fits(cluster, create, tmp_path, seed):
    def wait_for_marks():
        def all_are_marked():
            assert judge.process.returncode is None, judge.process.last_line()
            pending = cluster.get(PODS, fieldSelector="spec.nodeName=")["items"]
            return all(pod["status"].get("conditions") for pod in pending)

        eventually(all_are_marked, interval=0.3, timeout=120)

    cases = Cases(seed, minor=int(cluster.get("/version")["minor"]))
    for collection, body in cases.objects:
        create(collection, body)
    for path in cases.deleted:
        cluster.delete(path)
    with Judge(cluster.control_plane, SCHEDULER, tmp_path) as judge:
        # Its cache of volumes may still be filling when it takes up the first pod, which has none.
        for batch in (cases.pending[:1], cases.pending[1:]):
            for body in batch:
                create(PODS, body)
            wait_for_marks()

    pods = read_pods(cluster)
    fit = Fit([NodeState(node, pods.usage(name)) for name, node in pods.nodes.items()])
    differences, seen = [], defaultdict(set)
    for body in cases.pending:
        name, field = body["metadata"]["name"], body["metadata"]["annotations"][FIELD]
        ours, theirs = our_verdicts(pods, fit, name), (judge.fitting[name], judge.by_preemption[name])
        if ours != theirs:
            wrong = [sorted(one ^ other) for one, other in zip(ours, theirs, strict=True)]
            differences.append(f"{field}: on {wrong[0]}, and by preemption on {wrong[1]}: {body}")
        seen[field].add(frozenset(theirs[0] | theirs[1]))
    assert not differences, "\n".join(differences[:5])

    # Some nodes refuse any pod. So each field must fit somewhere, and change the verdict on a plain pod.
    plain = seen.pop("plain")
    assert [field for field, verdicts in seen.items() if not any(verdicts) or verdicts == plain] == []
    assert any(judge.by_preemption.values())
