"""A webhook that goes away and comes back costs no move, and meanwhile nobody is told that all is well."""

import json
from asyncio import sleep

import pytest
from msgspec.structs import replace

from shuffler.api import keys
from shuffler.plugins.webhook import Webhook, WebhookError
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.policy import source
from shuffler.settings import Settings
from shuffler.units import Duration, NodeCount
from tests.simulation.world import NODES, simulated


class Server:
    """Stands in for the socket, which virtual time lacks."""

    def __init__(self, monkeypatch):
        self.state, self.latency, self.selects = "up", 0.01, lambda node, scheduler: True
        self._monkeypatch = monkeypatch
        monkeypatch.setattr(Webhook, "_exchange", self._exchange)

    def configure(self, path="/filter", **options):
        webhook = WebhookConfig(path[1:], "http://127.0.0.1", path, cache_ttl=Duration(300), **options)
        webhooks = (*source.EMPTY.webhooks, webhook)
        self._monkeypatch.setattr(source, "EMPTY", replace(source.EMPTY, webhooks=webhooks))

    async def _exchange(self, path, body):
        await sleep(3600 if self.state == "hangs" else self.latency)
        request = json.loads(body)
        if self.state in ("fails", f"fails on {path}") or request["schedulingUnit"]["name"] == "broken":
            raise WebhookError("it answered with status 503")
        selected = self.selects(request["schedulingUnit"]["name"], request["cluster"]["metadata"]["name"])
        return json.dumps({"selected": selected}).encode()


@pytest.fixture
def server(monkeypatch):
    return Server(monkeypatch)


def balanced(world, name):
    condition = world.balanced(name)
    return condition["status"], condition["reason"]


@pytest.mark.parametrize("outage", ["fails", "hangs"])
@pytest.mark.parametrize("tolerance", ["2%", "100%"])
@simulated()
async def test_a_join_in_an_outage_is_made_with_the_fewest_moves_afterwards(world, server, outage, tolerance):
    world.settings = Settings(tolerance=NodeCount.parse(tolerance))
    server.configure()
    world.add_schedulers(*"abc")
    world.add_nodes(120, owners="abc")
    world.start()
    await world.rest()

    server.state = outage
    world.add_schedulers("d")
    await sleep(100)
    assert balanced(world, "d") == ("Unknown", "PluginFailing")

    server.state, server.latency = "up", 1.5
    await sleep(150)
    assert world.sizes() == dict.fromkeys("abcd", 30)
    causes = [write.after["metadata"]["annotations"][keys.LAST_MOVE] for write in world.writes()]
    assert ["d joined" in cause for cause in causes] == [True] * 30
    assert balanced(world, "d") == ("True", "Balanced")


@simulated()
async def test_an_ignored_failure_leaves_the_last_verdicts_standing(world, server):
    server.configure(failure_policy="Ignore")
    server.selects = lambda node, scheduler: scheduler == "a"
    world.add_schedulers(*"ab")
    world.add_nodes(20, owners="a")
    world.start()
    await sleep(30)

    server.state = "fails"
    await sleep(700)
    assert world.writes() == []

    server.state, server.selects = "up", lambda node, scheduler: scheduler == "b"
    await world.until(lambda: world.sizes() == {"b": 20}, within=60)


@simulated()
async def test_an_ignored_failure_does_not_silence_another_webhook(world, server):
    server.configure()
    server.configure("/optional", failure_policy="Ignore")
    server.selects = lambda node, scheduler: scheduler == "a"
    world.add_schedulers(*"ab")
    world.add_nodes(20, owners="a")
    world.start()
    await sleep(30)

    server.state, server.selects = "fails on /optional", lambda node, scheduler: scheduler == "b"
    await world.until(lambda: world.sizes() == {"b": 20}, within=300)


@simulated(tolerance=NodeCount.parse("100%"))
async def test_one_node_that_always_fails_does_not_hold_up_the_join(world, server):
    server.configure()
    world.add_schedulers("a")
    world.add(NODES, "broken", "a")
    world.add_nodes(19, owners="a")
    world.start()
    await sleep(30)
    assert balanced(world, "a") == ("True", "Balanced")

    server.state = "fails"
    world.add_schedulers("b")
    await sleep(60)
    server.state = "up"
    await world.until(lambda: world.sizes() == {"a": 10, "b": 10}, within=60)


@simulated()
async def test_new_nodes_are_placed_while_a_webhook_catches_up(world, server):
    server.configure()
    world.add_schedulers("a")
    world.add_nodes(600, owners="a")
    server.state = "fails"
    leader = world.start()
    await sleep(30)
    server.state, server.latency = "up", 1
    await world.until(lambda: leader.shuffler.partitions._eligibility.round.catching_up)
    world.set_reachable(False)
    await sleep(2)
    world.set_reachable(True)

    [new] = world.add_nodes(1)
    await world.until(lambda: world.owners()[new], within=20)
    assert leader.shuffler.partitions._eligibility.round.catching_up
