"""Whatever happens to a request, every node gets its owner and none moves twice."""

import contextlib
import itertools
import json
import threading

import pytest

from shuffler.kube.client import LONGEST_RETRY_AFTER, busy_delay
from shuffler.kube.errors import StatusError
from tests.faults.admission import denying
from tests.support.cluster import CNRS, NMNODES, NODES
from tests.support.proxy import answer, drop, lose_reply, rewrite_events
from tests.support.waiting import consistently, eventually, eventually_equal


def gaps(calls):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(calls)]


@contextlib.contextmanager
def lagging_watch(proxy, resource):
    """Watches opened in this block deliver nothing until it ends."""
    caught_up = threading.Event()
    proxy.on(rewrite_events(lambda line: caught_up.wait() and [line]), verb="watch", resource=resource)
    try:
        yield
    finally:
        caught_up.set()


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(cluster, proxy, in_process, status):
    requests = [
        {"verb": "list", "resource": "nmnodes"},
        {"verb": "watch", "resource": "nodes"},
        {"verb": "get", "resource": "leases"},
        {"verb": "patch", "resource": "nodes"},
        {"verb": "create", "resource": "nodepartitions"},
    ]
    for request in requests:
        proxy.on(answer(status, retry_after=1), times=1, **request)
    cluster.add_scheduler("a")
    cluster.add_node("node")

    in_process.shuffler()

    eventually_equal(cluster.owners, {"node": "a"})
    for request in requests:
        assert eventually(lambda request=request: gaps(proxy.calls(**request)))[0] >= 1, request


def test_the_wait_for_a_busy_server_has_jitter_and_a_cap():
    waits = {busy_delay(StatusError("busy", 429, retry_after=86_400)) for _ in range(20)}

    assert len(waits) > 1
    assert all(LONGEST_RETRY_AFTER <= wait <= 1.25 * LONGEST_RETRY_AFTER for wait in waits)


def test_after_a_conflict_it_decides_again_from_the_newer_object(cluster, proxy, in_process):
    def someone_else_is_quicker(call):
        ours = json.loads(call.body)["metadata"]["annotations"].values()
        cluster.set_owner("node", "b" if "a" in ours else "a")
        call.forward()

    cluster.add_schedulers("a", "b")
    cluster.add_node("node")
    recorder = cluster.record()
    proxy.on(someone_else_is_quicker, verb="patch", resource="nodes", times=1)

    with lagging_watch(proxy, "nodes"):
        in_process.shuffler()
        eventually(lambda: proxy.calls(verb="get", resource="nodes", status=200))
        consistently(lambda: len(proxy.calls(verb="patch", resource="nodes")) == 1, duration=0.5)

    assert proxy.calls(verb="patch", resource="nodes")[0].status == 409
    assert len(recorder.writes()) == 1


def test_a_node_whose_status_changes_five_times_a_second_gets_its_owner(cluster, proxy, in_process):
    changes = itertools.count()

    def change_status():
        cluster.patch(f"{NODES}/busy/status", {"status": {"nodeInfo": {"bootID": str(next(changes))}}})

    def lose_the_race(call):
        change_status()
        call.forward()

    cluster.add_scheduler("a")
    cluster.add_node("busy")
    races = proxy.on(lose_the_race, verb="patch", resource="nodes", times=7)
    in_process.shuffler()

    eventually(lambda: change_status() or cluster.owners() == {"busy": "a"}, interval=0.2)
    assert [call.status for call in races.calls] == [409] * 7


def test_a_404_forgets_only_the_object_of_that_kind(cluster, proxy, in_process):
    def delete_first(call):
        cluster.delete(call.path)
        call.forward()

    cluster.add_scheduler("a")
    cluster.add_node("machine")
    cluster.add_nm_node("machine")
    cluster.add_cnr("machine")
    proxy.on(delete_first, verb="patch", resource="nmnodes", times=1)

    with lagging_watch(proxy, "nmnodes"):
        shuffler = in_process.shuffler()
        eventually_equal(lambda: cluster.owners(CNRS), {"machine": "a"})

        assert [call.status for call in proxy.calls(verb="patch", resource="nmnodes")] == [404]
        assert shuffler.partitions.ledger.owner("machine") == "a"


def test_a_late_404_does_not_forget_a_node_recreated_under_the_name(cluster, proxy, in_process):
    recreated = threading.Event()

    def answer_late(call):
        cluster.delete(call.path)
        refusal = call.fetch()
        cluster.add_node("node")
        cluster.add_node("witness")  # Once this has an owner, the watch has delivered the new "node".
        recreated.wait(60)
        call.reply(refusal.status, refusal.read())

    cluster.add_scheduler("a")
    cluster.add_node("node")
    late = proxy.on(answer_late, verb="patch", resource="nodes", times=1)
    in_process.shuffler()
    eventually_equal(cluster.owners, {"node": None, "witness": "a"})

    recreated.set()

    eventually_equal(cluster.owners, {"node": "a", "witness": "a"})
    assert late.calls[0].status == 404


@contextlib.contextmanager
def forbidden(cluster, proxy):
    def as_nobody(call):
        call.headers["Impersonate-User"] = "nobody"
        call.forward()

    rule = proxy.on(as_nobody, verb="patch", name="refused")
    yield 403
    rule.remove()


@contextlib.contextmanager
def denied_by_policy(cluster, proxy):
    with denying(cluster, "object.metadata.name != 'refused'", "refused", {}):
        yield 422


@pytest.mark.parametrize("refusing", [forbidden, denied_by_policy])
def test_a_refused_node_is_logged_once_and_backs_off_while_the_others_go_on(
    cluster, proxy, controller, refusing
):
    cluster.add_scheduler("a")
    cluster.add_node("refused")
    cluster.add_nodes(5)

    with refusing(cluster, proxy) as status:
        process = controller("--concurrency=1", kubeconfig=proxy.kubeconfig)
        eventually(lambda: len(proxy.calls(verb="patch", name="refused")) >= 4)
        eventually_equal(cluster.sizes, {"a": 5, None: 1})

    waits = gaps(proxy.calls(verb="patch", name="refused"))
    assert all(wait >= least for wait, least in zip(waits[:3], (0.08, 0.16, 0.32), strict=True))
    assert process.logs().count(f"cannot patch nodes/refused: {status}") == 1
    eventually_equal(cluster.sizes, {"a": 6})


def time_out_after_landing(call):
    call.fetch().read()
    answer(504)(call)


@pytest.mark.parametrize("fault", [lose_reply, time_out_after_landing, drop])
def test_a_write_with_no_reply_moves_no_second_node(cluster, proxy, in_process, fault):
    cluster.add_scheduler("a")
    cluster.add_nodes(6, owner="a")
    recorder = cluster.record()
    unanswered = proxy.on(fault, verb="patch", resource="nodes", times=3)

    with lagging_watch(proxy, "nodes"):  # So that the watch cannot tell what became of the write.
        shuffler = in_process.shuffler()
        cluster.add_scheduler("b")
        eventually_equal(lambda: shuffler.partitions.ledger.sizes.get("b"), 3)

    consistently(lambda: cluster.sizes() == {"a": 3, "b": 3}, duration=0.5)
    assert len(unanswered.calls) == 3
    assert list(recorder.counts().values()) == [1, 1, 1]


def test_custom_resources_are_written_with_a_patch_type_that_they_accept(cluster, proxy, in_process):
    cluster.add_scheduler("a")
    cluster.add_nm_node("machine")
    cluster.add_cnr("machine")
    strategic = {"Content-Type": "application/strategic-merge-patch+json"}
    assert cluster.request("PATCH", f"{NMNODES}/machine", data="{}", headers=strategic).status_code == 415

    in_process.shuffler()

    eventually_equal(lambda: [cluster.owners(NMNODES), cluster.owners(CNRS)], [{"machine": "a"}] * 2)
    assert proxy.calls(status=415) == []


def test_an_outage_of_three_scheduler_timeouts_leaves_one_leader_and_moves_nothing(cluster, controller):
    timeout = 3
    for name, by_lease in {"a": False, "b": False, "c": True}.items():
        cluster.add_beating_scheduler(name, by_lease=by_lease)
        cluster.add_nodes(4, owner=name)
    flags = f"--scheduler-timeout={timeout}s", "--watch-timeout=5s"
    replicas = [controller(*flags, wait=False) for _ in range(2)]

    def one_leads():
        return all(replica.ready() for replica in replicas) and sum(r.is_leader() for r in replicas) == 1

    eventually(one_leads)
    before = cluster.resource_versions()

    cluster.control_plane.kill_apiserver()
    consistently(lambda: all(replica.returncode is None for replica in replicas), duration=3 * timeout)
    assert not any(replica.ready() or replica.is_leader() for replica in replicas)
    cluster.control_plane.start_apiserver()

    eventually(one_leads)
    cluster.add_node("afterwards")
    eventually(lambda: cluster.owners()["afterwards"] in ("a", "b", "c"))
    consistently(lambda: before.items() <= cluster.resource_versions().items(), duration=timeout + 1)
    assert one_leads()
