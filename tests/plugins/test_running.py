"""Plugins in the real controller on virtual time: sharing, failing, and the points around a move."""

import json
from asyncio import sleep
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from msgspec.structs import replace

from shuffler.plugins import Hold, Reads, Refuse
from shuffler.plugins.webhook import Webhook
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.policy import source
from shuffler.runtime.timing import now
from shuffler.units import Duration
from tests.simulation.world import NODES, simulated


async def start(world, nodes, owners=(None,), schedulers="ab", **plugins):
    world.registry.plugins.update({name: lambda p=plugin: p for name, plugin in plugins.items()})
    world.add_schedulers(*schedulers)
    names = world.add_nodes(nodes, owners)
    world.start()
    await sleep(30)
    return names


class ZoneB:
    """Keeps zone b for scheduler b."""

    def __init__(self, reads):
        self._reads, self.asked = reads, 0

    async def reads(self, schedulers):
        return self._reads

    async def filter(self, node, scheduler):
        self.asked += 1
        return node.labels["zone"] != "b" or scheduler.name == "b"


@pytest.mark.parametrize(("reads", "asked"), [(Reads(labels=["zone"]), 2), (None, 80), ("nonsense", 80)])
@simulated()
async def test_nodes_share_a_decision_if_the_plugin_says_what_it_reads(world, reads, asked):
    plugin = ZoneB(reads)
    await start(world, 40, ZoneB=plugin)
    assert (world.sizes(), plugin.asked) == ({"a": 20, "b": 20}, asked)

    node = next(name for name, owner in world.owners().items() if owner == "a")
    world.api.patch(NODES, node, {"metadata": {"labels": {"zone": "b"}}})
    await world.rest()
    assert (world.owners()[node], plugin.asked) == ("b", asked + 2)


class Broken:
    def __init__(self, point, fault, on):
        self.fault, self.on = fault, on
        setattr(self, point, self._answer)

    async def _answer(self, node, *_):
        if not self.on(node.name):
            return 0 if hasattr(self, "score") else None
        if self.fault == "raises":
            raise KeyError("rack")
        return await sleep(1e9) if self.fault == "hangs" else object()


@pytest.mark.parametrize("fault", ["raises", "hangs", "nonsense"])
@pytest.mark.parametrize("point", ["pre_filter", "pool", "filter", "score", "select", "reserve", "permit"])
@simulated()
async def test_a_failing_plugin_holds_up_only_its_nodes_and_only_while_it_fails(world, point, fault):
    plugin = Broken(point, fault, on=lambda name: name not in ("node-5", "node-7"))
    names = await start(world, 8, owners=["a"] * 5 + [None] * 3, Broken=plugin)
    await sleep(60)
    owners = world.owners()
    assert [owners[name] for name in names[:5]] == ["a"] * 5
    assert [owners[name] is not None for name in names[5:]] == [True, False, True]

    plugin.on = lambda name: False
    await world.until(lambda: world.sizes() == {"a": 4, "b": 4}, within=200)


@simulated()
async def test_a_new_node_is_placed_while_a_plugin_hangs_on_hundreds_of_others(world):
    await start(world, 300, owners="ab", Broken=Broken("filter", "hangs", on=lambda name: name != "new"))
    world.add(NODES, "new")
    await world.until(lambda: world.owners()["new"], within=7)
    assert len(world.writes()) == 1


class Gate:
    def __init__(self, name="", calls=None, permit=None, reserve=None):
        self.name, self.calls = name, [] if calls is None else calls
        self.answers = {"permit": permit, "reserve": reserve}
        self.asked_at = []

    def _note(self, point, node):
        self.calls.append((f"{self.name} {point}".strip(), node.name))
        return self.answers.get(point)

    def count(self, point):
        return Counter(node for called, node in self.calls if called == point)

    async def reserve(self, node, scheduler):
        return self._note("reserve", node)

    async def permit(self, node, scheduler):
        self.asked_at.append(now())
        return self._note("permit", node)

    async def unreserve(self, node, scheduler):
        self._note("unreserve", node)

    async def post_bind(self, node, scheduler):
        self._note("post_bind", node)


@simulated()
async def test_every_move_is_reserved_and_told_once(world):
    gate = Gate()
    names = await start(world, 300, Gate=gate)
    assert gate.count("reserve") == gate.count("post_bind") == Counter(names)
    world.add_schedulers("c")
    await world.rest()
    assert gate.count("reserve") == gate.count("post_bind") == Counter(c.name for c in world.writes())
    assert (world.sizes(), gate.count("unreserve")) == ({"a": 100, "b": 100, "c": 100}, {})


@simulated()
async def test_a_denied_move_is_unreserved_in_reverse_order_and_retried_ever_more_slowly(world):
    calls = []
    first, second = Gate("1", calls), Gate("2", calls, permit=Refuse("frozen"))
    await start(world, 1, First=first, Second=second)
    await sleep(600)
    attempt = ["1 reserve", "2 reserve", "1 permit", "2 permit", "2 unreserve", "1 unreserve"]
    assert [point for point, _ in calls] == attempt * len(second.asked_at)
    pauses = [later - earlier for earlier, later in pairwise(second.asked_at)]
    assert min(pauses) > 1.5
    assert min(pauses[6:]) > 90
    assert not world.writes()

    second.answers.clear()
    await world.until(lambda: None not in world.sizes(), within=125)


@simulated()
async def test_a_rebalance_whose_every_move_is_denied_is_no_tight_loop(world):
    gate = Gate(permit=False)
    await start(world, 20, owners="a", Gate=gate)
    await sleep(600)
    assert max(gate.count("permit").values()) <= 15
    assert gate.count("reserve") == gate.count("unreserve")
    assert not world.writes()
    gate.answers.clear()
    await world.until(lambda: world.sizes() == {"a": 10, "b": 10}, within=125)


@simulated()
async def test_a_refused_reservation_is_undone_only_for_those_who_were_asked(world):
    calls = []
    await start(world, 1, One=Gate("1", calls), Two=Gate("2", calls, reserve=False), Three=Gate("3", calls))
    assert [point for point, _ in calls[:5]] == [
        "1 reserve",
        "2 reserve",
        "2 unreserve",
        "1 unreserve",
        "1 reserve",
    ]


@simulated()
async def test_a_held_move_keeps_its_reservation_until_it_is_allowed(world):
    gate = Gate(permit=Hold("waiting for approval", 100))
    [node] = await start(world, 1, Gate=gate)
    assert not world.writes()
    gate.answers.clear()
    await world.until(lambda: gate.count("post_bind"), within=2)
    assert [call for call in gate.calls if call[0] != "permit"] == [("reserve", node), ("post_bind", node)]


@simulated()
async def test_a_hold_that_runs_out_is_a_denial(world):
    gate = Gate(permit=Hold("waiting for approval", 60))
    await start(world, 1, Gate=gate)
    await world.until(lambda: gate.count("unreserve"))
    assert now() - gate.asked_at[0] == pytest.approx(60, abs=1.5)
    assert not world.writes()


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda world: world.api.delete(NODES, "node-0"), id="node deleted"),
        pytest.param(lambda world: world.delete_scheduler("a"), id="target deleted"),
        pytest.param(lambda world: world.pause("all"), id="paused"),
        pytest.param(lambda world: world.set_reachable(False), id="deposed"),
        pytest.param(lambda world: world.leader().stop(), id="stopped"),
    ],
)
@simulated()
async def test_a_held_move_that_is_called_off_is_unreserved_once(world, end):
    gate = Gate(permit=Hold("waiting for approval", 100))
    await start(world, 1, schedulers="a", Gate=gate)
    end(world)
    await world.until(lambda: gate.count("unreserve"), within=20)
    await sleep(200)
    assert [point for point, _ in gate.calls if point != "permit"] == ["reserve", "unreserve"]


@simulated()
async def test_an_offer_that_is_withdrawn_and_planned_again_is_reserved_again(world):
    gate = Gate()
    world.modes |= dict.fromkeys("ab", "Acknowledge")
    world.schedulers.delays["b"] = 10
    await start(world, 40, owners="a", schedulers="a", Gate=gate)
    world.add_schedulers("b")
    await world.until(lambda: len(world.handoffs()) == 20)
    world.set_spec("b", schedulerName="renamed")
    await world.until(lambda: world.sizes() == {"a": 20, "b": 20})
    await world.rest()
    moved = Counter(name for name, owner in world.owners().items() if owner == "b")
    assert gate.count("unreserve") == moved
    assert gate.count("reserve") - gate.count("unreserve") == gate.count("post_bind") == moved


@simulated()
async def test_every_verdict_of_a_webhook_is_asked_again_within_its_ttl(world, monkeypatch):
    asked = defaultdict(list)

    async def exchange(self, path, body):
        asked[json.loads(body)["schedulingUnit"]["name"]].append(now())
        await sleep(0.1)
        return b'{"selected": true}'

    monkeypatch.setattr(Webhook, "_exchange", exchange)  # Virtual time has no sockets.
    webhook = WebhookConfig("w", "http://127.0.0.1", "/filter", cache_ttl=Duration(100))
    monkeypatch.setattr(source, "EMPTY", replace(source.EMPTY, webhooks=(webhook,)))
    await start(world, 100, schedulers="a")
    world.add_nodes(1)
    await sleep(320)
    assert [len(times) for times in asked.values()] == [4] * 101
    assert max(later - earlier for times in asked.values() for earlier, later in pairwise(times)) < 101
