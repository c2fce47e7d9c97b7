"""What one seed does to the binder: schedulers race for a few nodes through a storm, and then all settles."""

import asyncio
import random

from shuffler.settings import Settings
from tests.simulation.binder.cluster import Cluster
from tests.simulation.binder.promises import Bookings, check_never_refused, check_settled
from tests.simulation.binder.schedulers import Scheduler
from tests.simulation.binder.storm import Storm

_RIVALS = ("b", "c"), ("b", "c", "d"), ("a", "b", "c"), ("default-scheduler", "b")


class BinderScenario:
    def __init__(self, seed):
        rng = random.Random(f"binder {seed}")
        self.world = Cluster(Settings(watch_timeout=rng.choice((20, 60))), seed)
        self.world.environment = {"batch_size": rng.choice((1, 1000))}
        self.world.api.longest_page = rng.choice((3, 500))
        self.world.longest_write = rng.choice((0.02, 1, 4))
        self._alone = self.is_alone(seed)
        self._names = [rng.choice(("a", "default-scheduler"))] if self._alone else rng.choice(_RIVALS)

    @staticmethod
    def is_alone(seed):
        return seed % 5 == 4

    def run(self):
        self.world.run(self._play)

    async def _play(self, cluster):
        rng, bookings = cluster.rng, Bookings(cluster)
        cluster.add_nodes(*("a1", "b1", "a2", "b2")[: rng.randint(2, 4)])
        for _ in range(rng.randint(2, 3)):
            cluster.start()
        schedulers = [Scheduler(cluster, name) for name in self._names]
        for scheduler in schedulers:
            scheduler.lag = rng.choice((0, 0.5, 1.9))
        tasks = [asyncio.create_task(each.run()) for each in schedulers]
        try:
            await Storm(cluster, schedulers).blow(rng.randint(4, 12))
            bookings.check()
            await check_settled(cluster, within=cluster.settings.watch_timeout + 120)
        finally:
            for task in tasks:
                if not task.cancel():
                    task.result()
        bookings.check()
        if self._alone:
            check_never_refused(cluster)
