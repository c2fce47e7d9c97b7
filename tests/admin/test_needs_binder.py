"""A member that waits for the binder cannot bind where none is installed, and nobody else is stopped."""

import json
from contextlib import contextmanager

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api.keys import GROUP
from testbed.kube_scheduler import KubeScheduler
from testbed.router import Router
from tests.manifests.rendering import chart_with
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually, eventually_equal

REFUSAL = "no binder is installed"


@contextmanager
def applied(cluster, objects):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.control_plane.apply(listed)
    try:
        yield
    finally:
        cluster.kubectl("delete", "--wait=false", "--filename=-", stdin=listed)


def policy(group):
    return [each for each in group.objects() if each["kind"].startswith("ValidatingAdmissionPolicy")]


def test_exactly_the_waiting_members_are_refused_however_often_the_policy_and_the_binder_come_and_go(cluster):
    def refused():
        def answer(account, path):
            user = f"system:serviceaccount:kube-system:kube-scheduler-{account}"
            headers = {"Impersonate-User": user, "Impersonate-Group": "system:serviceaccounts"}
            body = {"metadata": {"name": "pod"}, "target": {"name": "node"}}
            return cluster.request("POST", f"{path}?dryRun=All", json=body, headers=headers)

        paths = (f"{PODS}/pod/binding", "/api/v1/namespaces/default/bindings")
        answers = {(account, path): answer(account, path) for account in accounts for path in paths}
        stopped = [(account, each) for (account, _), each in answers.items() if not each.ok]
        return sorted(account for account, each in stopped if REFUSAL in each.text), len(stopped)

    accounts, waiting = ["a", "a-2", "a-3", "a-8", "b", "b-2", "alone"], ["a-2", "a-3", "b", "b-2"]
    both_ways = sorted(waiting * 2), 2 * len(waiting)
    policies = [
        *policy(GroupConfig(SchedulerConfig("a"), 2, taken=["a-8"])),
        *policy(GroupConfig(SchedulerConfig("b", group="default-scheduler"), 2)),
    ]
    may_bind = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "may-bind"},
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "system:kube-scheduler",
        },
        "subjects": [
            {"kind": "ServiceAccount", "namespace": "kube-system", "name": f"kube-scheduler-{account}"}
            for account in accounts
        ],
    }
    installed = chart_with(router={"enabled": True})
    right = [installed[kind, "node-shuffler-binder"] for kind in ("ClusterRole", "ClusterRoleBinding")]
    add_pod(cluster, "pod", "a", marked=False)
    with applied(cluster, [may_bind]):
        for _ in range(2):
            with applied(cluster, policies):
                eventually_equal(refused, both_ways)
                with applied(cluster, right):
                    eventually_equal(refused, ([], 0))
                eventually_equal(refused, both_ways)
            eventually_equal(refused, ([], 0))


def test_a_real_member_tells_its_pod_what_is_missing_and_binds_it_once_the_router_is_there(cluster):
    def pod():
        return cluster.get(f"{PODS}/pod")

    group = GroupConfig(SchedulerConfig("needy"), 2)
    cluster.add_node("node", owner="needy", labels={GROUP: "needy"})
    with applied(cluster, policy(group)), KubeScheduler(cluster.control_plane, group.member_configs()[1]):
        headers = {"Impersonate-User": "system:serviceaccount:kube-system:kube-scheduler-needy-2"}
        body = {"metadata": {"name": "pod"}, "target": {"name": "node"}}
        probe = f"{PODS}/pod/binding?dryRun=All"
        eventually(lambda: REFUSAL in cluster.request("POST", probe, json=body, headers=headers).text)
        add_pod(cluster, "pod", "needy-2", marked=False)
        (condition,) = eventually(lambda: pod()["status"].get("conditions"))
        assert REFUSAL in condition["message"]
        assert "router.enabled=true" in condition["message"]
        with Router(cluster.control_plane, ["needy"]):
            eventually_equal(lambda: pod()["spec"].get("nodeName"), "node")
