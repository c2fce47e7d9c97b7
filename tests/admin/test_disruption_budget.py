"""A member's budget, as the real disruption controller and the eviction API apply it."""

from shuffler.admin.scheduler_config import SchedulerConfig
from testbed.controller_manager import controller_manager
from tests.admin.test_needs_binder import applied
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually_equal

REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"

# Whether each replica is ready, and whether it may be evicted.
MEMBERS = {
    "alone": [(True, True)],
    "well": [(True, True), (True, True)],
    "half": [(True, False), (False, True)],
    "broken": [(False, True), (False, True)],
}


def test_an_eviction_waits_only_for_the_last_ready_replica_of_several(cluster):
    def may_evict(pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        return cluster.request("POST", f"{PODS}/{pod}/eviction?dryRun=All", json=body).ok

    def counted():
        return {each["status"]["expectedPods"] for each in cluster.get(f"{BUDGETS}?{ours}")["items"]}

    ours = f"labelSelector=app.kubernetes.io/instance+in+({','.join(MEMBERS)})"
    objects = []
    for name, replicas in MEMBERS.items():
        member = SchedulerConfig(name, "default", group="g", replicas=len(replicas))
        by_kind = {each["kind"]: each for each in member.objects()}
        objects += [by_kind["PodDisruptionBudget"], by_kind["Deployment"] | {"kind": "ReplicaSet"}]
    with applied(cluster, objects), controller_manager(cluster.control_plane, "disruption"):
        expected = {}
        for name, replicas in MEMBERS.items():
            stored = cluster.get(f"{REPLICA_SETS}/kube-scheduler-{name}")
            owner = {key: stored["metadata"][key] for key in ("name", "uid")}
            owner |= {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
            metadata = {
                "labels": stored["spec"]["template"]["metadata"]["labels"],
                "ownerReferences": [owner],
            }
            for number, (ready, evictable) in enumerate(replicas):
                add_pod(cluster, pod := f"{name}-{number}", "other", nodeName="node", metadata=metadata)
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
                cluster.patch(f"{PODS}/{pod}/status", {"status": status})
                expected[pod] = evictable
        eventually_equal(counted, {1, 2})
        eventually_equal(lambda: {pod: may_evict(pod) for pod in expected}, expected)
