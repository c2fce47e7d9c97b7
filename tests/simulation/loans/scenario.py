"""What one seed does to a group: pods that fit nowhere, a storm, the pods that it left, and then no demand.

In a mild storm no scheduler changes, so every node must end where it began.
"""

import asyncio
import random

from shuffler.api import keys
from shuffler.settings import Settings
from shuffler.units import NodeCount
from tests.simulation.handoff_promises import check_handed_over, check_handoffs_end
from tests.simulation.loans.promises import (
    check_as_before,
    check_followed_once,
    check_in_service,
    check_loans_end,
    check_nothing_stranded,
    check_sweeps,
)
from tests.simulation.loans.stage import CPUS, play, volumes_of
from tests.simulation.loans.storm import HOPELESS, GroupStorm
from tests.simulation.promises import check_covered, check_fair, check_still
from tests.simulation.storm import NAMES
from tests.simulation.world import CNRS, NM_NODES, NODES, World

_MODES = ("Drain", "Drain", "Acknowledge", "LabelledAcknowledge")


class _Slow:
    """A plugin that has no objection, but keeps classes and moves waiting for it."""

    def __init__(self, delay):
        self._delay = delay

    async def filter(self, node, scheduler):
        await asyncio.sleep(self._delay)

    permit = filter


class LoanScenario:
    def __init__(self, seed):
        rng = random.Random(f"loans {seed}")
        settings = Settings(
            scheduler_timeout=40,
            watch_timeout=60,
            loan_duration=rng.choice((10, 60, 120)),
            tolerance=NodeCount.parse(rng.choice(("0", "2%", "25%"))),
            concurrency=rng.choice((1, 4)),
            max_moves_per_second=rng.choice((2, 100)),
            leader_elect_retry_period=4,
            max_unavailable=NodeCount.parse(rng.choice(("1", "50%", "100%"))),
            spread_by=rng.choice(((), (), ("zone",))),
        )
        self.world = World(settings, seed)
        self.world.modes = {name: rng.choice(_MODES) for name in (*NAMES, "x")}
        if seed % 5 < 2:
            self.world.environment = {
                "largest_inline": 0,
                "batch_size": rng.choice((1, 3)),
                "longest_thread": 0.2,
            }
        if seed % 7 < 2:
            self.world.registry.plugins["Slow"] = lambda: _Slow(rng.choice((0, 0.05, 0.5)))
        self._rng, self._rough, self._constrained = self.world.rng, self.is_rough(seed), seed % 3 == 0
        self._sources = rng.choice((["bare"], ["status"], ["status", "lease"]))

    @staticmethod
    def is_rough(seed):
        return seed % 2 == 1

    def run(self):
        play(self.world, self._play)

    async def _play(self, group):
        world = self.world
        await self._start(group)
        since, owners = world.api.version, world.owners()
        await self._fit_nowhere(group)
        storm = GroupStorm(group, self._sources, rough=self._rough)
        for _ in range(3):
            storm.add_demand()
        await storm.blow(self._rng.randint(3, 24))
        await check_handoffs_end(world)
        world.schedulers.cooperate()
        await check_in_service(group)
        await self._serve_all(group)
        await self._end_demand(group)
        if set(world.sizes()) <= world.sources.keys():  # A node that nobody may take keeps a deleted owner.
            check_handed_over(world)
        await check_followed_once(world)
        if not self._rough:
            check_as_before(group, since, owners)
            check_sweeps(world, since)
            check_covered(world)

    async def _start(self, group):
        world, rng = self.world, self._rng
        world.api.longest_page = rng.choice((5, 500))
        group.members.accepts = lambda pod, node: pod.app != HOPELESS
        group.members.bind_times = rng.choice(((0.05,), (0.05, 0.5, 1.5), (0.05, 1.5, 7)))
        members = NAMES[: rng.randint(2, 4)]
        selecting = members[1:3] if self._constrained and rng.random() < 0.5 else ()
        for name in members:
            selector = {"matchLabels": {"zone": "b"}} if name in selecting else None
            group.add_member(name, rng.choice(self._sources), nodeSelector=selector)
        if rng.random() < 0.3:
            group.add_member("x", rng.choice(self._sources), group=rng.choice((None, "others")))
        for number in range(len(world.sources) * rng.randint(1, 3) + rng.randint(0, 1)):
            name = f"node-{number}"
            group.add_node(name, cpus=rng.choice((CPUS, CPUS, 2 * CPUS)), labels={"zone": "ab"[number % 2]})
            if self._constrained and rng.random() < 0.25:
                world.annotate(NODES, name, keys.PIN, rng.choice(members))
            if rng.random() < 0.1:
                world.api.patch(NODES, name, {"spec": {"unschedulable": True}})
            if rng.random() < 0.1:
                world.add(rng.choice((NM_NODES, CNRS)), name, zone="ab"[number % 2])
            if rng.random() < 0.3:
                group.fill(name, cpu=rng.randint(1, CPUS))
        world.start()
        await world.until(lambda: None not in world.sizes())
        await world.rest()

    async def _fit_nowhere(self, group):
        since = self.world.api.version
        group.add_pods("a", 2, cpu=3 * CPUS, priority=10)
        group.add_pods("a", cpu=1, nodeSelector={"zone": "none"})
        group.add_pods("b", cpu=1, volumes=self._rng.choice((volumes_of("lost"), group.add_claim("remote"))))
        group.add_pods("b", cpu=1, schedulingGates=[{"name": "example.com/quota"}])
        await asyncio.sleep(self._rng.choice((8, 8, 90)))
        check_still(self.world, since, 0)

    async def _serve_all(self, group):
        """A gang that lacks room gets none. A trial may have to wait for a budget that others have spent."""
        await check_nothing_stranded(group, 400, lambda pod: not (pod.apart or pod.app.startswith("gang")))
        group.delete_pods(
            [key for key, pod in group.room.waiting.items() if pod.app.startswith((HOPELESS, "gang"))]
        )
        await check_nothing_stranded(group, 3600)

    async def _end_demand(self, group):
        """Pods that run do not keep a node on loan, and nor do those that fit nowhere."""
        world = self.world
        group.delete_pods([key for key, pod in group.room.waiting.items() if pod.cpu <= CPUS])
        await world.rest()
        await check_loans_end(group, world.settings.loan_duration + 150)
        await world.rest()
        unequal = any("weight" in world.spec(name) for name in world.sources)
        pinned = any(keys.PIN in body["metadata"]["annotations"] for body in group.room.nodes.values())
        if not (self._constrained or unequal or pinned):
            check_fair(world, exact=False)
