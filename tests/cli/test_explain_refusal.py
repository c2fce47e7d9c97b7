"""`explain pod` reads what the real router, binder, API server and kube-scheduler write on a pod."""

from click.testing import CliRunner

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.cli import main
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.kube_scheduler import KubeScheduler
from testbed.router import Router
from tests.inspection.dump.samples import json_of
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually, eventually_equal

HELD = "the cpu on only is held for pod default/preemptor of other"


def test_it_names_the_route_the_hold_the_schedulers_reasons_and_a_binder_that_is_away(cluster, controller):
    def explained(name, *fields):
        arguments = ["explain", f"pod/{name}", "-ojson", f"--kubeconfig={cluster.kubeconfig}"]
        found = json_of(CliRunner().invoke(main, arguments))
        return [found[field] for field in fields]

    def routed_to():
        return cluster.create(f"{PODS}?dryRun=All", pod_body("probe", "shards", 0))["spec"]["schedulerName"]

    cluster.add_node("only")
    _, second = GroupConfig(SchedulerConfig("shards"), 2).member_configs()
    leader = controller()
    with Router(cluster.control_plane, ["shards"]) as router, KubeScheduler(cluster.control_plane, second):
        eventually_equal(cluster.owners, {"only": "shards-2"})
        eventually(router.leads)
        add_pod(cluster, "preemptor", "other", nominated="only")
        eventually_equal(routed_to, "shards-2")
        add_pod(cluster, "web", "shards", marked=False)
        add_pod(cluster, "huge", "shards", 100, marked=False)

        eventually_equal(lambda: explained("web", "state", "refusal"), ["refused", HELD])
        facts = explained("web", "scheduler", "schedulerState", "routedFrom", "routedBy", "warnings")
        assert facts == ["shards-2", "Active", "shards", "turn", []]
        eventually_equal(
            lambda: explained("huge", "state", "objections"), ["fits_nowhere", {"Insufficient cpu": 1}]
        )
        states = {"queued": 0, "refused": 1, "fits_nowhere": 1, "orphaned": 0}
        eventually_equal(lambda: leader.metric_by("shuffler_pending_pods", "state"), states)

        router.kill()
        eventually(lambda: "The binder did not answer" in explained("web", "conclusion")[0])
