"""A drain leaves alone the nodes that a real kube-scheduler holds for its pods, and only those."""

from contextlib import ExitStack
from zlib import crc32

import pytest

from shuffler.api.keys import LABEL
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.kube_scheduler import KubeScheduler
from tests.support.cluster import SCHEDULERS
from tests.support.waiting import eventually, eventually_equal

PODS = "/api/v1/namespaces/default/pods"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
FLAGS = ("--drain-delay=200ms", "--handoff-timeout=2s", "--max-unavailable=100%", "--settle=200ms")
OLD = {"owner": "old", "labels": {LABEL: "old"}}
STORAGE = {"storageClassName": "slow", "accessModes": ["ReadWriteOnce"]}
CLAIM = {"spec": {**STORAGE, "resources": {"requests": {"storage": "1Gi"}}}}
VOLUMES = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def create(cluster, stack):
    """For objects that the next test must not find. No controller is there to remove their finalizers."""

    def remove(path):
        if cluster.request("DELETE", f"{path}?gracePeriodSeconds=0").ok and cluster.request("GET", path).ok:
            cluster.patch(path, {"metadata": {"finalizers": None}})

    def create(collection, name, body):
        stack.callback(remove, f"{collection}/{name}")
        return cluster.create(collection, {"metadata": {"name": name}, **body})

    return create


@pytest.fixture
def add_pod(create):
    def add_pod(name, scheduler, **spec):
        """A node has room for one."""
        return create(PODS, name, {"spec": pod_body(name, scheduler, 20)["spec"] | spec})

    return add_pod


def node_of(cluster, pod):
    return cluster.get(f"{PODS}/{pod}")["spec"].get("nodeName")


def results(shuffler):
    return {
        result for result, count in shuffler.metric_by("shuffler_handoffs_total", "result").items() if count
    }


def test_a_node_stays_until_the_pod_whose_volume_is_being_made_for_it_is_bound(
    cluster, controller, stack, create, add_pod
):
    nodes = cluster.add_nodes(3, **OLD)
    stack.enter_context(KubeScheduler(cluster.control_plane, "old"))
    shuffler = controller(*FLAGS)
    storage_class = {"provisioner": "example.com/slow", "volumeBindingMode": "WaitForFirstConsumer"}
    create("/apis/storage.k8s.io/v1/storageclasses", "slow", storage_class)
    claim = create(CLAIMS, "data", CLAIM)
    add_pod("database", "old", volumes=VOLUMES)
    selected = eventually(lambda: cluster.metadata(CLAIMS)["data"].get("annotations"))
    held = selected["volume.kubernetes.io/selected-node"]

    recorder = cluster.record()
    cluster.patch(f"{SCHEDULERS}/old", {"spec": {"weight": 0}})
    stack.enter_context(KubeScheduler(cluster.control_plane, "new"))
    eventually(lambda: cluster.sizes().get("new", 0) >= 2)
    for number in range(3):
        add_pod(f"web-{number}", "new")
    eventually(lambda: all(cluster.get(f"{PODS}/web-{n}")["status"].get("conditions") for n in range(3)))
    assert {node_of(cluster, f"web-{number}") for number in range(3)} == {*nodes, None} - {held}
    assert held not in recorder.counts()

    # As the provisioner and the volume controller would.
    reference = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    volume = {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}, "claimRef": reference}
    create("/api/v1/persistentvolumes", "data", {"spec": STORAGE | volume})
    completed = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    cluster.patch(f"{CLAIMS}/data", {"metadata": completed, "spec": {"volumeName": "data"}})
    eventually_equal(cluster.sizes, {"new": 3})
    assert node_of(cluster, "database") == held
    assert {"held", "committed"} <= results(shuffler) <= {"held", "committed", "timeout"}
    assert "pod=default/database" in shuffler.logs()


def test_another_node_moves_in_place_of_a_nominated_one_and_no_more_pods_are_evicted(
    cluster, controller, stack, create, add_pod
):
    held, *others = nodes = sorted(
        cluster.add_nodes(3, **OLD), key=lambda name: crc32(name.encode())
    )  # As plans pick.
    stack.enter_context(KubeScheduler(cluster.control_plane, "old"))
    shuffler = controller(*FLAGS)
    for name, value in (("low", 1), ("middle", 2), ("high", 3)):
        create("/apis/scheduling.k8s.io/v1/priorityclasses", name, {"value": value})
    for node in nodes:
        priority = "low" if node == held else "middle"
        add_pod(
            f"on-{node}", "old", nodeName=node, priorityClassName=priority, terminationGracePeriodSeconds=600
        )
    add_pod("urgent", "old", priorityClassName="high")

    def terminating():
        return [name for name, metadata in cluster.metadata(PODS).items() if "deletionTimestamp" in metadata]

    eventually_equal(lambda: cluster.get(f"{PODS}/urgent")["status"].get("nominatedNodeName"), held)
    eventually_equal(terminating, [f"on-{held}"])

    recorder = cluster.record()
    cluster.add_scheduler("new", labelNodes=True)
    eventually_equal(cluster.sizes, {"old": 2, "new": 1})
    cluster.delete(f"{PODS}/on-{held}?gracePeriodSeconds=0")
    eventually(lambda: node_of(cluster, "urgent") or terminating())
    assert (node_of(cluster, "urgent"), terminating()) == (held, [])
    assert list(recorder.counts()) == others[:1]
    eventually_equal(lambda: results(shuffler), {"held", "committed"})


def test_pods_that_wait_for_a_resource_claim_hold_up_no_node(cluster, controller, stack, add_pod):
    cluster.add_nodes(4, **OLD)
    stack.enter_context(KubeScheduler(cluster.control_plane, "old"))
    shuffler = controller(*FLAGS)
    add_pod("named", "old", resourceClaims=[{"name": "gpu", "resourceClaimName": "missing"}])
    add_pod("templated", "old", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "missing"}])
    add_pod("plain", "old")
    eventually(lambda: node_of(cluster, "plain"))
    # Before 1.34 the API server drops the claims, and all three are plain.
    for pod in cluster.get(PODS)["items"]:
        assert "resourceClaims" not in pod["spec"] or "conditions" not in pod["status"]

    cluster.add_scheduler("new", labelNodes=True)
    eventually_equal(cluster.sizes, {"old": 2, "new": 2})
    assert eventually(lambda: results(shuffler)) == {"committed"}


def test_without_the_right_to_list_claims_it_says_so_and_waits_for_the_pods_that_have_one(
    cluster, controller, create, add_pod, tmp_path
):
    kinds = ["nodes", "nmnodes", "customnoderesources", "schedulers", "leases", "nodepartitions", "pods"]
    rules = [{"apiGroups": ["*"], "resources": [*kinds, "events", "*/status"], "verbs": ["*"]}]
    create(f"{RBAC}/clusterroles", "outdated", {"rules": rules})
    create("/api/v1/namespaces/default/serviceaccounts", "outdated", {})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "outdated"}
    subject = {"kind": "ServiceAccount", "namespace": "default", "name": "outdated"}
    create(f"{RBAC}/clusterrolebindings", "outdated", {"roleRef": role, "subjects": [subject]})
    token = cluster.kubectl("create", "token", "outdated").strip()
    kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)

    cluster.add_nodes(2, **OLD)
    for name in ("old", "new"):
        cluster.add_scheduler(name, labelNodes=True)
    shuffler = controller(*FLAGS, "--tolerance=0", kubeconfig=kubeconfig)
    eventually_equal(cluster.sizes, {"old": 1, "new": 1})

    add_pod("database", "old", volumes=VOLUMES)
    mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    cluster.patch(f"{PODS}/database/status", {"status": {"conditions": [mark]}})
    cluster.patch(f"{SCHEDULERS}/old", {"spec": {"weight": 0}})
    eventually(lambda: "timeout" in results(shuffler))
    assert cluster.sizes() == {"old": 1, "new": 1}
    assert "cannot list persistentvolumeclaims in namespace default: 403" in shuffler.logs()
    assert "apply the manifests of this version" in shuffler.logs()

    rules.append({"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["list"]})
    cluster.patch(f"{RBAC}/clusterroles/outdated", {"rules": rules})
    eventually_equal(cluster.sizes, {"new": 2})
