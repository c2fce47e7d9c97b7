"""Gangs stay whole while the members change, through the real API server. No scheduler runs."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from shuffler.api.keys import ROUTE, ROUTE_KEY
from testbed.router import Router
from tests.admission.pods import MEMBERS, ZONE, add_members, add_nodes, dealt, name_for, pod, pods_in, spread
from tests.admission.reviews import post, review
from tests.support.api import SCHEDULERS, leases
from tests.support.proxy import Proxy, rewrite_events
from tests.support.waiting import eventually, eventually_equal

GANGS = [f"gang-{number}" for number in range(12)]


def of_gang(name, scheduler="shards", **spec):
    return pod(scheduler=scheduler, metadata={"labels": {"scheduling.x-k8s.io/pod-group": name}}, **spec)


def add_one_each(cluster, gangs, **spec):
    return [cluster.create(pods_in(), of_gang(name, **spec))["spec"]["schedulerName"] for name in gangs]


def answer(replica, body, **request):
    """The scheduler name that this replica gives. No pod is created."""
    patch = json.loads(post(replica, review(body, **request))[1])["response"]["patch"]
    return json.loads(base64.b64decode(patch))[0]["value"]


def test_a_gang_stays_with_its_waiting_pods_as_the_group_grows_and_shrinks(cluster, router):
    add_members(cluster, MEMBERS[:2])
    assert add_one_each(cluster, GANGS[:4]) == ["shards"] * 4  # The router has missed these.
    running = router()
    early = add_one_each(cluster, GANGS, schedulingGates=[{"name": "later"}])
    assert early[:4] == ["shards"] * 4
    assert set(early) == set(MEMBERS[:2])

    add_members(cluster, MEMBERS[2:])
    eventually_equal(lambda: set(dealt(cluster, pod())), set(MEMBERS))
    assert add_one_each(cluster, GANGS) == early
    late_gangs = [f"late-{name}" for name in GANGS]
    late = add_one_each(cluster, late_gangs)
    assert set(late) == set(MEMBERS)

    for name in MEMBERS[2:]:
        cluster.delete_scheduler(name)
    eventually_equal(lambda: set(dealt(cluster, pod())), set(MEMBERS[:2]))
    assert add_one_each(cluster, late_gangs) == late  # For the moment, nobody has those names.
    cluster.patch(f"{SCHEDULERS}/shards", {"spec": {"adopts": MEMBERS[2:]}})
    running.process.kill()
    running.start()
    assert add_one_each(cluster, GANGS + late_gangs) == early + late

    cluster.delete(f"{pods_in()}?gracePeriodSeconds=0")
    eventually_equal(lambda: {name_for(cluster, of_gang(name)) for name in late_gangs}, set(MEMBERS[:2]))


def test_a_replica_remembers_what_it_has_routed_before_the_watch_shows_it(cluster, router):
    add_members(cluster, MEMBERS[:2])
    running = router()
    early = [answer(running, of_gang(name)) for name in GANGS]

    add_members(cluster, MEMBERS[2:])
    eventually_equal(lambda: set(dealt(cluster, pod())), set(MEMBERS))

    assert [answer(running, of_gang(name)) for name in GANGS] == early


@pytest.mark.usefixtures("new_interpreters")
def test_a_replica_that_learns_of_a_new_member_first_waits_for_the_others_pods(
    cluster, router, stack, tmp_path
):
    add_members(cluster, MEMBERS[:1])
    proxy = stack.enter_context(Proxy(cluster.control_plane, tmp_path / "kubeconfig"))
    proxy.on(rewrite_events(lambda _: []), verb="watch", resource="schedulers")
    router(flags=[f"--kubeconfig={proxy.kubeconfig}"])
    ahead = Router(cluster.control_plane, ["shards"])
    stack.callback(ahead.kill)
    ahead.start()

    def answers(threads):
        return threads.map(lambda name: answer(ahead, of_gang(name), dryRun=True), GANGS[:4])

    def agrees(threads):
        """It waits for a second, which a busy machine may miss."""
        cluster.add_scheduler("shards-2", group="shards")
        eventually(lambda: answer(ahead, pod(nodeSelector={"no": "node"})) == "shards-2", interval=0.01)
        asked = answers(threads)
        assert add_one_each(cluster, GANGS[:4]) == ["shards"] * 4
        names = set(asked)
        cluster.delete(f"{pods_in()}?gracePeriodSeconds=0")
        eventually(lambda: "shards-2" in set(answers(threads)))  # Left to itself, it chooses otherwise.
        cluster.delete_scheduler("shards-2")
        eventually_equal(lambda: set(answers(threads)), {"shards"})
        return names == {"shards"}

    with ThreadPoolExecutor(4) as threads:
        assert any(agrees(threads) for _ in range(5))


def test_only_a_gang_follows_pods_that_are_stuck_at_a_dead_member(cluster, router):
    add_members(cluster, MEMBERS[:1])
    heartbeat = cluster.add_beating_scheduler("shards-2", by_lease=True)
    cluster.patch(f"{SCHEDULERS}/shards-2", {"spec": {"group": "shards"}})
    add_nodes(cluster, "shards-2", 1)
    router(flags=["--scheduler-timeout=5s"])
    kinds = [pod(**spread(ZONE)), pod(metadata={"annotations": {ROUTE_KEY: "web"}}), of_gang("job")]
    for body in kinds:
        cluster.create(pods_in(), body | {"spec": body["spec"] | {"schedulerName": "shards-2"}})

    def followed():
        return [name_for(cluster, body) == "shards-2" for body in kinds]

    eventually_equal(followed, [True, True, True])
    heartbeat.stop()
    cluster.patch(f"{leases()}/shards-2", {"spec": {"holderIdentity": ""}})
    eventually_equal(followed, [False, True, True])
    eventually_equal(followed, [False, False, True])


def test_a_rollout_follows_its_waiting_pods_once_the_server_has_merged_their_label_keys(cluster, router):
    add_members(cluster)
    router()
    rule = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["hash"]}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}

    for terms in ({"affinity": apart}, spread(ZONE, matchLabelKeys=["hash"])):
        for member in MEMBERS:
            labels = {"app": "web", "hash": f"{member}-{len(str(terms))}"}
            cluster.create(
                pods_in(), pod(None, member, metadata={"labels": labels | {ROUTE: "false"}}, **terms)
            )
            next_one = pod(metadata={"labels": labels}, **terms)
            eventually_equal(lambda body=next_one: name_for(cluster, body), member)


def test_a_daemon_sets_pending_pod_draws_no_pod_with_a_host_port_away_from_the_group(cluster, router):
    add_members(cluster, group="default-scheduler")
    containers = [{"name": "main", "image": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "exporter", "uid": "1", "controller": True}
    cluster.create(
        pods_in(), pod(scheduler=None, metadata={"ownerReferences": [owner]}, containers=containers)
    )
    router("default-scheduler")

    (name,) = dealt(cluster, pod(scheduler=None, containers=containers), 3)

    assert name in MEMBERS
