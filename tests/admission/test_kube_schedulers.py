"""The router, the controller and real kube-schedulers together."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from shuffler.api.keys import GROUP, ROUTE_KEY, ROUTED_FROM
from testbed.controller_manager import controller_manager
from tests.admission.members import configs, nodes_of_pods, repeating, start
from tests.admission.pods import MEMBERS, add_nodes, dealt, name_for, pod, pods_in
from tests.support.api import NODES
from tests.support.bookings import overcommitted
from tests.support.waiting import eventually, eventually_equal

QUICK = ("--no-leader-elect", "--max-unavailable=100%")


def workload(api_version, kind, **spec):
    """It says nothing of schedulers."""
    labels, container = {"app": kind.lower()}, {"name": "main", "image": "pause"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    metadata = {"name": kind.lower()}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
        "spec": {**spec, "template": template},
    }


def test_unchanged_workloads_are_bound_by_members_of_the_group_default_scheduler(cluster, router, stack):
    for member in MEMBERS[:2]:
        add_nodes(cluster, member, 2)
    start(cluster, stack, configs(2, group="default-scheduler"))
    router("default-scheduler")
    items = [
        workload("apps/v1", "Deployment", replicas=4),
        workload("batch/v1", "Job", parallelism=4),
        workload("apps/v1", "StatefulSet", replicas=4, podManagementPolicy="Parallel", serviceName="none"),
        workload("apps/v1", "DaemonSet"),
    ]
    cluster.kubectl(
        "create", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )
    stack.enter_context(controller_manager(cluster.control_plane))
    owners = cluster.owners()

    def outcomes():
        pods = [(each["metadata"]["labels"]["app"], each["spec"]) for each in cluster.get(pods_in())["items"]]
        return Counter((app, spec["schedulerName"], owners.get(spec.get("nodeName"))) for app, spec in pods)

    bound = {
        (app, member, member): 2 for app in ("deployment", "job", "statefulset") for member in MEMBERS[:2]
    }
    eventually_equal(outcomes, bound | {("daemonset", "default-scheduler", None): 4})


def test_a_killed_member_gets_no_plain_pod_once_its_lease_has_lapsed(cluster, router, stack):
    for member in MEMBERS[:2]:
        add_nodes(cluster, member, 1)
    doomed, survivor = configs(2)
    election = {"leaseDuration": "7s", "renewDeadline": "6s", "retryPeriod": "1s"}
    members = start(cluster, stack, [replace(doomed, base={"leaderElection": election}), survivor])
    router(flags=["--scheduler-timeout=1h"])
    assert dealt(cluster, pod()) == {"shards": 4, "shards-2": 4}
    eventually(lambda: all(nodes_of_pods(cluster).values()))

    members["shards"].process.kill()
    eventually_equal(lambda: dealt(cluster, pod(), 2), {"shards-2": 2}, interval=0.5)
    cluster.delete(f"{pods_in()}?gracePeriodSeconds=0")

    assert dealt(cluster, pod()) == {"shards-2": 8}
    eventually(lambda: all(nodes_of_pods(cluster).values()))


def test_a_pod_that_needs_a_whole_node_takes_another_members(cluster, router, stack):
    for node in add_nodes(cluster, "shards", 3, **{GROUP: "shards"}):
        cluster.create(pods_in(), pod(cpu=3, nodeName=node))
    add_nodes(cluster, "shards-2", 3, **{GROUP: "shards"})
    start(cluster, stack, configs(2))
    router()
    keyed = (pod("whole", cpu="31500m", metadata={"annotations": {ROUTE_KEY: str(n)}}) for n in range(99))
    whole = next(each for each in keyed if name_for(cluster, each) == "shards")

    cluster.create(pods_in(), whole)

    assert eventually(lambda: nodes_of_pods(cluster)["whole"]).startswith("shards-2-")


class Churn:
    """Creates pods, and keeps the cluster two thirds full by deleting the oldest that are bound."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._nodes = cluster.get(NODES)["items"]
        self._count = 0
        self.present = set()
        self.bound_by = Counter()
        self.gated_for = {}

    def step(self):
        self._count += 1
        name, gated = f"pod-{self._count:05}", self._count % 7 == 0
        body = pod(name, cpu="10m", schedulingGates=[{"name": "later"}]) if gated else pod(name, cpu=10)
        stored = self._cluster.create(pods_in(), body)
        assert stored["metadata"]["annotations"][ROUTED_FROM] == "shards"
        if gated:
            self.gated_for[name] = stored["spec"]["schedulerName"]
        self.present.add(name)
        large = [each for each in self.check() if each["metadata"]["name"] not in self.gated_for]
        for each in [each for each in large if "nodeName" in each["spec"]][: -2 * len(self._nodes)]:
            self._cluster.delete(f"{pods_in()}/{each['metadata']['name']}")
            self.present.remove(each["metadata"]["name"])
            self.bound_by[each["spec"]["schedulerName"]] += 1

    def check(self):
        pods = self._cluster.get(pods_in())["items"]
        assert {each["metadata"]["name"] for each in pods} == self.present
        assert overcommitted(self._nodes, pods) == []
        return pods


def test_a_group_grows_and_shrinks_under_a_stream_of_pods(cluster, controller, router, stack):
    for member in MEMBERS[:2]:
        add_nodes(cluster, member, 6)
    first, third_and_fourth = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
    start(cluster, first, configs(2)[:1])
    start(cluster, stack, configs(2)[1:])
    controller(*QUICK)
    router()
    churn = Churn(cluster)

    with repeating(churn.step, 0.1):
        eventually(lambda: len(churn.bound_by) == 2)
        first.close()
        start(cluster, first, configs(4)[:1])
        start(cluster, third_and_fourth, configs(4)[2:])
        eventually(lambda: {*churn.bound_by} == {*churn.gated_for.copy().values()} == {*MEMBERS})

        third_and_fourth.close()
        first.close()
        for name in MEMBERS[2:]:
            cluster.delete_scheduler(name)
        start(cluster, stack, configs(2)[:1])
        before = churn.bound_by["shards"]
        eventually(lambda: churn.bound_by["shards"] > before + 3)

    for name in churn.gated_for:
        cluster.patch(f"{pods_in()}/{name}", {"spec": {"schedulingGates": None}})
    eventually_equal(lambda: [name for name, node in nodes_of_pods(cluster).items() if not node], [])
    churn.check()
    eventually_equal(lambda: set(cluster.sizes()), {"shards", "shards-2"})
