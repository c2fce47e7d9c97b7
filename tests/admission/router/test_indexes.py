"""The router's indexes agree with a plain count, whatever the order of events."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.router import backlog, nodes
from shuffler.admission.values import Key, Needs, NewPod, Node, Pod, Tie, Waiter
from shuffler.api import keys
from shuffler.api.selector import Match

KEY = Key(Tie.GANG, "ml/job")
WAITER = Waiter("shards", KEY, (("cpu", 100), ("pods", 1)))


@pytest.fixture
def clock(monkeypatch):
    time = [0.0]
    for module in (backlog, nodes):
        monkeypatch.setattr(module, "now", lambda: time[0])
    return time


def test_a_routed_pod_counts_once_and_one_that_never_appears_is_forgotten(clock):
    waiting, seen = backlog.Backlog(), Pod("ml/one", waiter=WAITER)
    waiting.expect(WAITER)
    waiting.update_pod(None, seen)
    clock[0] = 6
    waiting.expect(WAITER)

    for clock[0], count in ((6, 2), (11, 2), (17, 1)):
        assert waiting.with_key(KEY) == {"shards": count}
        assert waiting.requested("cpu", {"shards"}) == 100 * count
        assert (
            waiting.alike(WAITER.requests, WAITER.selectors, {"shards"})
            == waiting.lengths()["shards"]
            == count
        )
    assert waiting.requested("cpu", {"another"}) == 0

    stuck = replace(seen, waiter=replace(WAITER, fits_nowhere=True))
    waiting.update_pod(seen, stuck)
    assert (
        waiting.requested("cpu", {"shards"}),
        waiting.alike(WAITER.requests, WAITER.selectors, {"shards"}),
    ) == (0, 1)

    waiting.update_pod(stuck, Pod("ml/one", node="node"))
    assert not any(vars(waiting).values())


def test_a_flood_of_pods_that_never_appear_is_kept_in_bounds(clock):
    waiting = backlog.Backlog()
    for number in range(10_000):
        waiting.expect(replace(WAITER, key=Key(Tie.GANG, str(number))))
    assert max(map(len, vars(waiting).values())) == 4096


@pytest.mark.parametrize("seed", range(10))
def test_room_and_victims_are_never_overrated_and_at_most_a_third_is_missed(seed, clock):
    rng, ledger, pods = random.Random(seed), Ledger(), {}
    index = nodes.Nodes(ledger)

    def requests():
        return ("cpu", rng.randint(1, 9)), ("memory", rng.randint(1, 9)), ("pods", 1)

    def change_node(name):
        old, owner = ledger.nodes.pop(name, None), rng.choice("ab")
        new = Node(name, labels={keys.LABEL: owner}, owner=owner)
        sizes = {"cpu": rng.randint(0, 99), "memory": rng.randint(0, 99), "pods": 30}
        if rng.random() < 0.9:
            ledger.nodes[name] = replace(
                new, allocatable=old.allocatable if old and rng.random() < 0.8 else sizes
            )
        if old or name in ledger.nodes:
            index.update_node(old, ledger.nodes.get(name))

    def change_pod(name):
        new = Pod(name, name, node=str(rng.randrange(20)), needs=Needs("a", rng.randrange(50), requests()))
        change = (pods.pop(name), None) if name in pods else (None, pods.setdefault(name, new))
        ledger.update_pod(*change, 0)
        index.update_pod(*change)

    for step in range(300):
        change_node(str(rng.randrange(20))) if rng.random() < 0.3 else change_pod(str(rng.randrange(60)))
        clock[0] += 1
        pod = NewPod("ml", requests=requests())
        ours = [node for node in ledger.nodes.values() if node.owner == "a"]
        places = sum(
            max(
                min(
                    (node.allocatable[r] - ledger.room(node.name).requested.get(r, 0)) // n
                    for r, n in pod.requests
                ),
                0,
            )
            for node in ours
        )
        usable = index.usable(pod, ["a"])
        assert not index.have_places(places + 1, pod.requests, usable)
        assert index.have_places(2 * places // 3, pod.requests, usable)
        victims = sum(each.needs.priority < 30 for each in pods.values() for n in ours if n.name == each.node)
        assert not index.have_victims(victims + 1, 30, usable)
        assert index.have_victims(2 * victims // 3, 30, usable)
        assert index.sizes == Counter(node.owner for node in ledger.nodes.values())
        assert index.runs_pod_below(5) == any(each.needs.priority < 5 for each in pods.values())
        if step % 10 == 0:
            assert index.count((((Match(keys.LABEL, "In", ("a",)),),),)) == ({"a": len(ours)} if ours else {})


def test_a_node_that_keeps_changing_hands_costs_no_new_index(clock, monkeypatch):
    ledger = Ledger()
    ledger.nodes["n"] = Node("n", labels={"zone": "z"}, owner="0")
    index, in_zone = nodes.Nodes(ledger), (((Match("zone", "In", ("z",)),),),)
    assert index.count(in_zone) == {"0": 1}

    monkeypatch.setattr(nodes, "NodeIndex", lambda _: pytest.fail("the index was built again"))
    for clock[0] in range(1, 10_000):
        old, owner = ledger.nodes["n"], str(clock[0] % 2)
        ledger.nodes["n"] = replace(old, owner=owner)
        index.update_node(old, ledger.nodes["n"])
        assert index.count(in_zone) == {owner: 1}
