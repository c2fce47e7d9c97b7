"""What the design claims of itself: reporting only listens, and a controller needs nothing but the state."""

import asyncio
import random

from shuffler import node_shuffler
from shuffler.cluster.changes import Moved
from shuffler.runtime.retry import Failure
from shuffler.settings import Settings
from tests.simulation.api import Refusal
from tests.simulation.network import Link
from tests.simulation.promises import describe
from tests.simulation.scenario import Scenario
from tests.simulation.world import World, simulated


class NoReporter:
    def __init__(self, *_):
        pass

    async def run(self):
        pass


def test_without_reporting_every_write_is_the_same(monkeypatch):
    async def script(world):
        world.modes |= {"a": "Drain", "c": "Acknowledge"}
        world.add_schedulers("a", "b", source="status")
        world.add_nodes(40)
        world.start()
        for change in (
            lambda: world.add_schedulers("c", source="lease"),
            lambda: world.add_nodes(9, zone="b"),
            lambda: world.pause("moves"),
            lambda: world.silent.add("b"),
            lambda: world.pause(None),
            lambda: world.set_spec("a", weight=0),
        ):
            await asyncio.sleep(200)
            change()
        await world.until(lambda: world.sizes() == {"c": 49})

    def writes():
        world = World(Settings(spread_by=("zone",)))
        world.run(script)
        return [describe(write) for write in world.writes()]

    monkeypatch.setattr(Link, "delay", lambda *_: 0.01)  # Or reporting's own requests would shift the others.
    with_reporting = writes()
    monkeypatch.setattr(node_shuffler, "Reporter", NoReporter)
    assert writes() == with_reporting


def test_a_simulated_controller_draws_on_no_randomness_but_its_own(monkeypatch):
    def refuse(*_):
        raise AssertionError("this is not the environment's randomness")

    before = random.getstate()
    monkeypatch.setattr(random.SystemRandom, "random", refuse)
    monkeypatch.setattr(random.SystemRandom, "getrandbits", refuse)
    for seed in range(20):
        Scenario(seed).run()
    assert random.getstate() == before


@simulated()
async def test_a_subscriber_hears_each_move_once(world):
    world.add_schedulers("a", "b")
    world.add_nodes(6)
    heard = []
    world.start().shuffler.state.changes.subscribe(heard.append, Moved)
    await world.rest()
    assert sorted((change.before.name, change.move.target) for change in heard) == sorted(
        world.owners().items()
    )


@simulated()
async def test_a_record_counts_failures_by_kind_and_ends_with_the_commit(world):
    def refuse(*_):
        raise Refusal(403, "denied by policy")

    world.add_schedulers("a")
    [node] = world.add_nodes(1)
    world.api.admission = refuse
    moves = world.start().shuffler.state.moves
    await world.until(lambda: moves[node].failures.get(Failure.REJECTED, 0) >= 3)
    world.set_faults(lost_request=1, only="/nodes/")
    await world.until(lambda: Failure.ERROR in moves[node].failures)
    assert moves[node].failures.keys() == {Failure.REJECTED, Failure.ERROR}
    assert (moves[node].move.cause, moves[node].under_way) == ("no owner was set", True)

    world.api.admission = None
    world.set_faults()
    await world.rest()
    assert moves[node] == moves["a node that never was"]
