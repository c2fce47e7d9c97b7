"""Whatever happens to a list or a watch, the cache ends up equal to what the API server holds."""

import asyncio
import json

import pytest

from shuffler.kube import client, reflector, resources
from shuffler.kube.errors import UnreachableError
from shuffler.kube.reflector import Handlers, Reflector
from tests.support.cluster import NMNODES, NODES, SCHEDULERS, leases
from tests.support.proxy import answer, rewrite_events
from tests.support.waiting import eventually, eventually_equal


class Follower(Reflector):
    """A running Reflector that keeps all that it has told its handlers since it became ready."""

    def __init__(self, in_process, resource=resources.NODES, watch_timeout=120, **options):
        self.events, self.problems = [], []
        handlers = Handlers(
            add=lambda node: self.events.append(("add", node.name)),
            update=lambda old, new: old == new or self.events.append(("update", new.name)),
            delete=lambda node: self.events.append(("delete", node.name)),
            health=lambda: self.problems.append(self.problem),
        )
        super().__init__(in_process.client, resource, handlers, watch_timeout, **options)
        in_process.start(self.run())
        eventually_equal(lambda: self.problems[-1:], [None], interval=0.02)
        self.events.clear()
        self.problems.clear()


def full_lists(proxy):
    return proxy.calls(verb="list", when=lambda call: call.params["limit"] != "1")


def from_the_first_version(call):
    """A custom kind's history begins later, so the API server answers 200 and then an ERROR event."""
    call.params["resourceVersion"] = "1"
    call.forward()


def test_a_watch_on_a_dead_connection_is_replaced_and_no_event_is_lost(cluster, proxy, in_process):
    cluster.add_node("old")
    in_process.client = client.Client(in_process.connection, timeout=10)  # It may die between two watches.
    nodes = Follower(in_process, watch_timeout=2)

    proxy.black_hole()
    cluster.add_node("new")
    cluster.set_owner("new", "a")
    cluster.delete_nodes("old")

    eventually_equal(lambda: nodes.events, [("add", "new"), ("update", "new"), ("delete", "old")], timeout=30)
    assert len(full_lists(proxy)) == 1


def test_the_server_ends_a_quiet_watch_before_it_looks_dead(proxy, in_process):
    nodes = Follower(in_process, watch_timeout=2.5)

    eventually(lambda: len(proxy.calls(verb="watch")) >= 2, timeout=20)

    assert {call.params["timeoutSeconds"] for call in proxy.calls(verb="watch")} == {"1"}
    assert nodes.problems == []


def test_dead_idle_connections_cost_one_timeout_between_them(cluster, proxy, in_process):
    async def open_four():
        await asyncio.gather(*(in_process.client.get(resources.NODES, "node") for _ in range(4)))

    cluster.add_node("node")
    in_process.call(open_four())
    proxy.black_hole()

    with pytest.raises(UnreachableError, match=r"no answer in 0\.3s"):
        in_process.call(client.Client(in_process.connection, timeout=0.3).get(resources.NODES, "node"))
    assert in_process.call(in_process.client.get(resources.NODES, "node")).name == "node"


@pytest.mark.parametrize("gone", [answer(410), from_the_first_version], ids=["status", "event"])
def test_an_expired_watch_is_followed_by_a_list_that_finds_what_it_missed(cluster, proxy, in_process, gone):
    for name in ("deleted", "kept", "recreated"):
        cluster.add_nm_node(name)
    nodes = Follower(in_process, resources.NM_NODES)

    proxy.black_hole()
    cluster.delete(f"{NMNODES}/deleted")
    cluster.delete(f"{NMNODES}/recreated")
    uid = cluster.add_nm_node("recreated")["metadata"]["uid"]
    proxy.on(gone, verb="watch", times=1)
    proxy.disconnect()

    eventually_equal(
        lambda: nodes.events, [("delete", "deleted"), ("delete", "recreated"), ("add", "recreated")]
    )
    assert nodes.objects["recreated"].uid == uid
    assert len(full_lists(proxy)) == 2
    eventually_equal(lambda: nodes.problems, ["listing nmnodes", None])


def test_a_list_whose_token_expires_starts_again_and_no_part_of_it_replaces_the_cache(
    cluster, proxy, in_process, monkeypatch
):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    names = cluster.add_nodes(5)
    nodes = Follower(in_process)

    proxy.on(answer(410), verb="watch", times=1)
    expiry = proxy.on(answer(410), when=lambda call: "continue" in call.params)
    proxy.disconnect()
    eventually(lambda: len(expiry.calls) >= 4)  # More than the client tries by itself.
    assert sorted(nodes.objects) == names
    assert nodes.problem == "listing nodes"

    cluster.delete_nodes(names[0])
    expiry.remove()
    eventually(lambda: nodes.problem is None)
    eventually_equal(lambda: nodes.events, [("delete", names[0])])


def test_a_bookmark_advances_the_version_and_nothing_else(cluster, proxy, in_process):
    cluster.add_node("followed")
    # The server sends a bookmark two seconds before it ends a watch.
    nodes = Follower(in_process, watch_timeout=6, field_selector=client.named("followed"))
    version = int(cluster.add_node("other")["metadata"]["resourceVersion"])

    def bookmarks():
        events = [event for call in proxy.calls(verb="watch") for event in call.events]
        assert {event["type"] for event in events} == {"BOOKMARK"}
        return {event["object"]["metadata"]["resourceVersion"] for event in events}

    eventually(lambda: max(map(int, bookmarks())) >= version)
    eventually(lambda: int(proxy.calls(verb="watch")[-1].params["resourceVersion"]) >= version)

    assert proxy.calls(verb="watch")[-1].params["resourceVersion"] in bookmarks()
    assert (nodes.events, list(nodes.objects)) == ([], ["followed"])
    assert len(full_lists(proxy)) == 1


def test_a_version_from_before_an_etcd_restore_is_given_up(cluster, proxy, in_process):
    def lost_history(line):
        """A change that the restored etcd has never heard of."""
        event = json.loads(line)
        event["object"]["metadata"].update(name="lost", resourceVersion=str(10**12))
        return [json.dumps(event).encode() + b"\n"]

    proxy.on(rewrite_events(lost_history), verb="watch", times=1)
    nodes = Follower(in_process)
    cluster.add_node("restored")
    eventually_equal(lambda: list(nodes.objects), ["lost"])

    proxy.disconnect()

    eventually_equal(lambda: list(nodes.objects), ["restored"])
    assert not proxy.calls(verb="watch", when=lambda call: call.params["resourceVersion"] == str(10**12))
    cluster.add_node("later")
    eventually(lambda: "later" in nodes.objects)


def test_a_quiet_kind_is_not_taken_for_a_restored_one(cluster, proxy, in_process):
    cluster.add_scheduler("a")
    cluster.add_node("newer")  # So a list of Schedulers has a version that their watch cache never reaches.
    schedulers = Follower(in_process, resources.SCHEDULERS, watch_timeout=2.5)

    eventually(lambda: len(proxy.calls(verb="watch")) >= 2, timeout=20)

    assert schedulers.problems == []
    assert len(full_lists(proxy)) == 1


@pytest.mark.parametrize("chunk", [1 << 20, 1021], ids=["whole", "split"])
def test_a_large_event_is_read_whole(cluster, proxy, in_process, chunk):
    proxy.on(rewrite_events(lambda line: [line[i : i + chunk] for i in range(0, len(line), chunk)]))
    nodes = Follower(in_process)
    note = "ö" * 120_000  # Two bytes each, so that chunks end inside a character too.

    cluster.add_node("large", annotations={"note": note})
    cluster.add_node("small")

    eventually_equal(lambda: nodes.events, [("add", "large"), ("add", "small")])
    (watch,) = proxy.calls(verb="watch")
    assert note in json.dumps(watch.events, ensure_ascii=False)


def test_an_event_that_is_cut_off_is_asked_for_again(cluster, proxy, in_process):
    def first_half(line):
        yield line[: len(line) // 2]
        raise ConnectionAbortedError

    proxy.on(rewrite_events(first_half), verb="watch", times=1)
    nodes = Follower(in_process)

    cluster.add_node("node")

    eventually_equal(lambda: nodes.events, [("add", "node")])
    assert len(full_lists(proxy)) == 1


def test_a_watch_outlasts_the_default_timeout_of_aiohttp(cluster, proxy, in_process, monkeypatch):
    nodes = Follower(in_process, watch_timeout=3600)

    async def skip_ten_minutes():
        loop = asyncio.get_running_loop()
        clock = loop.time
        monkeypatch.setattr(loop, "time", lambda: clock() + 600)

    in_process.call(skip_ten_minutes())
    cluster.add_node("node")

    eventually_equal(lambda: nodes.events, [("add", "node")])
    assert len(proxy.calls(verb="watch")) == 1


def test_null_items_are_an_empty_list(cluster, in_process):
    accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
    assert cluster.request("GET", NODES, headers={"Accept": accept}).json()["items"] is None

    assert in_process.call(in_process.client.list(resources.NODES)).items == []


def test_an_optional_kind_may_come_and_go(cluster, in_process, monkeypatch):
    monkeypatch.setattr(reflector, "ABSENT_KIND_POLL", 0.2)
    cluster.remove_crd(NMNODES)
    assert cluster.request("GET", NMNODES).text == "404 page not found\n"
    cluster.add_scheduler("a")
    shuffler = in_process.shuffler()

    cluster.install_crd(NMNODES)
    cluster.add_nm_node("machine")
    eventually_equal(lambda: cluster.owners(NMNODES), {"machine": "a"})

    cluster.remove_crd(NMNODES)
    cluster.add_node("node")
    eventually_equal(cluster.owners, {"node": "a"})
    eventually(lambda: "machine" not in shuffler.partitions.ledger and shuffler.state.problem is None)


def test_without_the_scheduler_crd_it_says_what_to_install_and_then_recovers(
    cluster, in_process, monkeypatch
):
    monkeypatch.setattr(reflector, "ABSENT_KIND_POLL", 0.2)
    cluster.add_scheduler("a")
    cluster.add_node("old", owner="a")
    shuffler = in_process.shuffler()

    cluster.remove_crd(SCHEDULERS)
    eventually(lambda: "kubectl apply -f crds/" in (shuffler.state.problem or ""))
    cluster.add_node("new")
    assert cluster.owners() == {"old": "a", "new": None}

    cluster.install_crd(SCHEDULERS)
    cluster.add_scheduler("a")
    eventually_equal(cluster.owners, {"old": "a", "new": "a"})
    assert shuffler.state.problem is None


def test_a_forbidden_optional_kind_is_not_taken_for_an_absent_one(cluster, proxy, in_process):
    cluster.add_scheduler("a")
    cluster.add_node("node")
    refusal = proxy.on(answer(403), resource="customnoderesources")
    shuffler = in_process.shuffler(wait=False)

    eventually(lambda: len(refusal.calls) >= 3)
    eventually(lambda: "cannot list customnoderesources: 403" in shuffler.state.problem)
    assert cluster.owners() == {"node": None}

    refusal.remove()
    eventually_equal(cluster.owners, {"node": "a"})


@pytest.mark.parametrize("death", [RuntimeError, asyncio.CancelledError])
@pytest.mark.parametrize(
    "step", ["partitions.node.worker.Worker._reconcile", "cache.scheduler_watch.SchedulerWatch._store"]
)
def test_one_dead_task_stops_all_and_gives_up_the_lease(cluster, in_process, monkeypatch, step, death):
    def die(*_):
        raise death

    monkeypatch.setattr(f"shuffler.{step}", die)
    in_process.shuffler()
    running = in_process.running.pop()

    cluster.add_scheduler("a")
    cluster.add_node("node")

    try:
        assert isinstance(running.exception(20), ExceptionGroup)
    finally:
        running.cancel()
    assert cluster.get(f"{leases()}/node-shuffler")["spec"]["holderIdentity"] == ""


def test_the_process_exits_when_a_task_dies(cluster, controller, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from shuffler.partitions.node.worker import Worker\nWorker._reconcile = lambda *_: 1 / 0\n"
    )
    cluster.add_scheduler("a")
    process = controller(env={"PYTHONPATH": str(tmp_path)})

    cluster.add_node("node")

    eventually_equal(lambda: process.returncode, 1)
    assert process.last_line().startswith("Error: unexpected ZeroDivisionError")
    assert cluster.get(f"{leases()}/node-shuffler")["spec"]["holderIdentity"] == ""
