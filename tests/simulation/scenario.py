"""What one seed does: a cold start, a storm, and then quiet trials whose moves can be counted exactly.

Some seeds end with an ordeal, in which the trouble does not let up.
"""

import asyncio
import random

from shuffler.kube.resources import NODE_PARTITIONS
from shuffler.settings import Settings
from shuffler.units import NodeCount
from tests.simulation.handoff_promises import (
    HandoffHistory,
    check_handed_over,
    check_handoff_history,
    check_handoffs_end,
)
from tests.simulation.ordeal import Ordeal
from tests.simulation.promises import (
    check_burst,
    check_covered,
    check_fair,
    check_history,
    check_still,
    fewest_moves,
)
from tests.simulation.schedulers import SPECS
from tests.simulation.storm import NAMES, Storm
from tests.simulation.world import CNRS, NM_NODES, World


def replay_command(seed, scenario="partitions"):
    return f"python -m tests.simulation --scenario {scenario} --replay {seed}"


class Scenario:
    STORM, HISTORY = Storm, HandoffHistory

    def __init__(self, seed):
        rng = random.Random(f"settings {seed}")
        settings = Settings(
            scheduler_timeout=20,
            watch_timeout=rng.choice((20, 60)),
            rebalance_delay=rng.choice((0, 0, 3)),
            tolerance=NodeCount.parse(rng.choice(("0", "2%", "1", "25%", "25%"))),
            concurrency=rng.choice((1, 2, 4)),
            max_moves_per_second=rng.choice((2, 100)),
            leader_elect_retry_period=4,
            max_unavailable=NodeCount.parse(("1", "2", "50%", "10%")[seed % 4]),
            spread_by=("zone",) * self.has_pools(seed),
        )
        self.world = World(settings, seed)
        self._has_ordeal = self.has_ordeal(seed)
        if self.has_threads(seed):
            self.world.environment = {
                "largest_inline": 0,
                "batch_size": rng.choice((1, 3, 10)),
                "longest_thread": 0.2,
            }
        self._rng = self.world.rng
        self._sources = rng.choice((["bare"], ["status"], ["status", "lease"], ["bare", "status", "lease"]))
        if seed % 3 == 2:
            self.world.modes = {name: rng.choice(list(SPECS)) for name in (*NAMES, "x", "y")}

    @staticmethod
    def has_pools(seed):
        return seed % 5 < 2

    @staticmethod
    def has_threads(seed):
        """A few nodes take the paths of 50,000: threads, and batches with other tasks' turns in between."""
        return seed % 7 < 3

    @staticmethod
    def has_ordeal(seed):
        return seed % 11 < 3

    def run(self):
        try:
            self.world.run(self._play)
        finally:
            check_history(self.world)  # A bad write is the likely cause of any later failure.
            check_handoff_history(self.world, self.HISTORY)

    async def _play(self, world):
        await self._cold_start()
        await self.STORM(world, self._sources).blow(self._rng.randint(4, 20))
        await check_handoffs_end(world)
        world.schedulers.cooperate()
        world.schedulers.bind_all()  # Or a drain of the trials could time out.
        await world.rest()
        check_covered(world)
        check_handed_over(world)
        check_fair(world, exact=False)
        for replica in world.running():
            if replica is not world.leader():
                replica.stop()
        trials = (self._join, self._leave, self._restart, self._crash_in_a_join, self._outage, self._grow)
        await self._rng.choice([*trials, *[self._burst] * (6 if world.settings.spread_by else 1)])()
        if self._has_ordeal:
            await Ordeal(world).endure()
            check_fair(world, exact=False)
        check_covered(world)
        check_handed_over(world)

    async def _cold_start(self):
        world, rng = self.world, self._rng
        world.api.longest_page = rng.choice((5, 500, 500))
        world.api.absent = {kind for kind in (NM_NODES, CNRS) if rng.random() < 0.1}
        if rng.random() < 0.1:
            world.api.absent.add(NODE_PARTITIONS.path())
        world.skews = {name: rng.choice((3600, -3600)) for name in NAMES[3:] if rng.random() < 0.5}
        for name in NAMES[: rng.randint(1, 3)]:
            world.add_schedulers(name, source=rng.choice(self._sources))
        for name in world.add_nodes(rng.randint(0, 18)):
            for kind in (NM_NODES, CNRS):
                if kind not in world.api.absent and rng.random() < 0.15:
                    world.add(kind, name)
        world.start()
        await self._expect_fewest_moves()

    async def _expect_fewest_moves(self):
        since, needed = self.world.api.version, fewest_moves(self.world)
        await self.world.rest()
        check_covered(self.world)
        check_fair(self.world, exact=True)
        check_still(self.world, since, needed)

    async def _join(self):
        self._harass_writes()
        self.world.add_schedulers(
            *("x", "y")[: self._rng.randint(1, 2)], source=self._rng.choice(self._sources)
        )
        await self._expect_fewest_moves()

    async def _leave(self):
        world = self.world
        owners = [name for name in world.alive() if name in world.sizes()]
        if len(world.alive()) < 2 or not owners:
            await self._join()
            return
        self._harass_writes()
        name = self._rng.choice(owners)
        if world.sources[name] == "bare" or self._rng.random() < 0.5:
            world.delete_scheduler(name)
        else:
            world.silent.add(name)
        await self._expect_fewest_moves()

    def _harass_writes(self):
        """None of these is a reason for an extra move."""
        if self._rng.random() < 0.5:
            self.world.set_faults(lost_reply=0.1, busy=0.1, late_event=0.2, repeated_event=0.2, only="nodes")

    async def _restart(self):
        world, since = self.world, self.world.api.version
        self._rng.choice((world.leader().kill, world.leader().stop))()
        world.start(skew=self._rng.choice((0, 3600)))
        await world.rest()
        check_still(world, since, 0)

    async def _crash_in_a_join(self):
        """The successor knows nothing but what is stored, and still moves no node back or twice."""
        world, leader, since = self.world, self.world.leader(), self.world.api.version
        world.add_schedulers("x", source=self._rng.choice(self._sources))
        needed = fewest_moves(world)
        await asyncio.sleep(world.settings.settle + world.settings.rebalance_delay)
        leader.interrupt(self._rng.randint(1, 40), leader.kill)
        await world.until(lambda: not leader.running)
        world.start()
        await world.rest()
        check_covered(world, "Stateless")
        check_fair(world, exact=False, promise="Stateless")
        check_still(
            world, since, min(needed, len({write.name for write in world.writes(since)})), "Stateless"
        )

    async def _outage(self):
        world, since, timeout = self.world, self.world.api.version, self.world.settings.scheduler_timeout
        if "bare" in self._sources or self._rng.random() < 0.5:
            world.set_reachable(False)
            await asyncio.sleep(2 * timeout)
            world.set_reachable(True)
        else:
            alive = world.alive()
            world.silent.update(alive)
            await asyncio.sleep(3 * timeout)
            for name in self._rng.sample(alive, len(alive)):
                world.silent.remove(name)
                await asyncio.sleep(timeout / 2 / len(alive))
        await world.rest()
        check_still(world, since, 0, "Careful")

    async def _grow(self):
        world = self.world
        await self._join()
        if len(set(world.pools().values())) > 1:  # Then one more node may need another to move.
            await self._burst()
            return
        zone = next((pool[0] for pool in world.pools().values() if pool), "a")
        since, added = world.api.version, world.add_nodes(self._rng.randint(1, 6), zone=zone)
        await world.rest()
        check_fair(world, exact=True)
        check_still(world, since, len(added))

    async def _burst(self):
        """Onto whatever drift is tolerated, while no controller runs or faster than it writes."""
        world, rng = self.world, self._rng
        world.skews.clear()  # A new leader places nodes without a scheduler whose clock is wrong.
        for name in world.alive():
            world.beat(name)
        world.add_nodes(rng.choice((0, 16, 16)) * len(world.alive()), owners=world.alive())
        await world.rest()
        tolerated = world.settings.tolerance.of(len(world.owners()) // len(world.alive()))
        world.add_nodes(tolerated + rng.randint(0, 1), owners=[rng.choice(world.alive())])
        await world.rest()
        if stopped := rng.random() < 0.4:
            world.leader().stop()
            await asyncio.sleep(1)
        world.set_faults(write_time=rng.choice((0, 0.05, 0.1, 0.2)))
        world.add_nodes(rng.randint(1, 40), zone=rng.choice("abzz"))
        since, before, needed = world.api.version, world.owners(), fewest_moves(world)
        if stopped:
            world.start()
        await world.rest()
        check_fair(world, exact=False)
        check_burst(world, since, before)
        if stopped and len({write.name for write in world.writes(since)}) > list(before.values()).count(None):
            check_still(world, since, needed)
