"""What the design claims of itself: reporting only listens, and needs nothing but the state and a view."""

import asyncio
import random
import re
import textwrap
from pathlib import Path

from maintainer import EnqueueReason, Move
from shuffler import node_shuffler
from shuffler.partitions.changes import Planned
from shuffler.runtime.retry import Failure
from shuffler.settings import Settings
from tests.simulation.api import Refusal
from tests.simulation.network import Link
from tests.simulation.promises import describe
from tests.simulation.scenario import Scenario
from tests.simulation.world import World, owner_of, simulated


class NoReporter:
    def __init__(self, *_):
        pass

    async def run(self):
        pass


def test_without_reporting_every_write_is_the_same(monkeypatch):
    async def script(world):
        world.same_races = True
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
    for seed in range(8):
        Scenario(seed).run()
    assert random.getstate() == before


@simulated()
async def test_the_report_in_the_guide_needs_nothing_but_the_state_and_the_view(world, caplog):
    guide, defined = (Path(__file__).parents[2] / "docs/contributing.md").read_text(), {"__name__": "guide"}
    exec(textwrap.dedent(re.search("```python\n(.*?)```", guide, re.DOTALL)[1]), defined)
    world.add_schedulers("a")
    shuffler = world.start().shuffler
    running = asyncio.create_task(defined["UnownedReport"](shuffler.state, shuffler.partitions).run())
    await world.rest()
    assert "Some nodes have no owner" not in caplog.text
    world.add_nodes(1)
    await world.until(lambda: "Some nodes have no owner" in caplog.text, within=1)
    running.cancel()


@simulated()
async def test_a_change_that_leaves_the_inputs_as_they_were_costs_no_plan(world):
    await world.start_with(4, "ab")
    state, plans = world.leader().shuffler.state, []
    state.changes.subscribe(plans.append, Planned)
    state.changed()
    state.schedulers_changed()
    await world.rest()
    assert not plans

    world.set_spec("a", weight=3)
    await world.rest()
    assert plans
    assert world.sizes() == {"a": 3, "b": 1}


@simulated()
async def test_a_move_that_is_set_is_carried_out(world):
    world.add_schedulers("a", "b")
    first, *_ = world.add_nodes(3, owners="ab")
    moves = world.start().moves
    await world.rest()
    moves.set(first, Move("b", EnqueueReason.TOO_MANY_NODES, "another controller wants it"))
    await world.rest()
    assert [(write.name, owner_of(write.after)) for write in world.writes()] == [(first, "b")]


@simulated()
async def test_a_record_counts_failures_by_kind_and_ends_with_the_commit(world):
    def refuse(_, after):
        if after["metadata"]["name"] == node:
            raise Refusal(403, "denied by policy")
        return after

    world.add_schedulers("a")
    [node] = world.add_nodes(1)
    world.api.admission = refuse
    moves = world.start().moves
    await world.until(lambda: moves[node].failures.get(Failure.REJECTED, 0) >= 3)
    world.set_faults(lost_request=1, only="/nodes/")
    await world.until(lambda: Failure.ERROR in moves[node].failures)
    assert moves[node].failures.keys() == {Failure.REJECTED, Failure.ERROR}
    assert (moves[node].move.cause, moves[node].under_way) == ("no owner was set", True)

    world.api.admission = None
    world.set_faults()
    await world.rest()
    assert moves[node] == moves["a node that never was"]
