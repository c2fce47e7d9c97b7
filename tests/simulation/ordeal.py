"""Trouble that does not let up. While it lasts, nodes must still be placed and handoffs must still end."""

import asyncio
import itertools
from contextlib import contextmanager

from shuffler.api import keys
from tests.simulation.api import Refusal, merge
from tests.simulation.handoff_promises import check_handoffs_end
from tests.simulation.promises import check_placed
from tests.simulation.world import owner_of

REJECTIONS = {
    "forbidden": (403, "forbidden"),
    "denied": (422, "denied by policy"),
    "webhook down": (500, 'Internal error occurred: failed calling webhook "owners.example.com"'),
    "not found on the way": (404, "no route"),
}


def slow_plans(seconds):
    """For `World.environment`."""
    return {"largest_inline": 0, "shortest_thread": seconds, "longest_thread": seconds}


def reject_owners(world, is_rejected, how=REJECTIONS["denied"]):
    """Admission stops each change of owner that `is_rejected(node, owner)`, or without `how` undoes it."""

    def admit(before, after):
        if owner_of(before) == owner_of(after) or not is_rejected(after["metadata"]["name"], owner_of(after)):
            return after
        if how:
            raise Refusal(*how)
        return merge(after, {"metadata": {"annotations": {keys.OWNER: owner_of(before)}}})

    world.api.admission = admit


@contextmanager
def repeating(period, action):
    async def repeat():
        for count in itertools.count():
            action(count)
            await asyncio.sleep(period)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()


@contextmanager
def beating_late(world, name, period):
    """It turns Unknown after half of the timeout, and Active again at each beat."""
    world.late.add(name)
    with repeating(period, lambda _: world.beat(name)):
        yield
    world.late.remove(name)


def edited(world, name, period):
    """Every plan for it is out of date after that period."""
    return repeating(period, lambda count: world.set_spec(name, weight=1 + count % 50))


class Ordeal:
    def __init__(self, world):
        self._world, self._rng = world, world.rng

    async def endure(self):
        world, rng, usual = self._world, self._rng, self._world.environment
        world.set_faults()
        world.add_schedulers("restless", source="status")
        world.add_schedulers("steady", "doomed")
        world.add_nodes(6, owners=["doomed"])
        await world.rest()
        await self._restart(rng.choice((usual, slow_plans(3), slow_plans(8))))
        flapping = rng.choice(
            (
                beating_late(world, "restless", rng.uniform(0.55, 0.9) * world.settings.scheduler_timeout),
                edited(world, "restless", rng.choice((0.25, 0.5, 1.5, 4.5))),
            )
        )
        with flapping:
            await asyncio.sleep(rng.uniform(0, 10))
            stuck = set(rng.sample(sorted(world.owners()), rng.choice((0, 1, 4))))
            unwanted = rng.choice((None, "restless"))
            how = rng.choice(list(REJECTIONS.values()))
            reject_owners(world, lambda node, owner: node in stuck or owner == unwanted, how)
            world.delete_scheduler("doomed")
            world.add_nodes(rng.randint(0, 3))
            await check_placed(world, but=stuck)
            world.add_schedulers("late")
            for _ in range(3):
                await asyncio.sleep(rng.uniform(1, 10))
                await check_handoffs_end(world)
        world.api.admission = None
        world.set_spec("restless", weight=None)
        await self._restart(usual)
        await world.rest()

    async def _restart(self, environment):
        world = self._world
        world.leader().stop()
        world.environment = environment
        world.start()
        await world.until(lambda: world.leader() and world.leader().shuffler.state.may_act)
