"""Pods that come and go faster than there is room for them, and all that can happen to a binder meanwhile."""

import asyncio
import itertools

from tests.simulation.binder.cluster import BindFaults
from tests.simulation.binder.pods import HOST, ZONE, Pod
from tests.simulation.network import Faults

_KINDS = (
    {"cpu": 1},
    {"cpu": 2},
    {"cpu": 3},
    {"cpu": 3, "priority": 10},
    {"port": 80},
    {"app": "web", "avoids": ("web", HOST)},
    {"app": "store", "avoids": ("store", ZONE)},
    {"app": "quiet", "avoids": ("plain", ZONE)},
    {"claim": "data"},
)


class Storm:
    def __init__(self, cluster, schedulers):
        self._cluster, self._schedulers, self._rng = cluster, schedulers, cluster.rng
        self._kinds = self._rng.sample(_KINDS, self._rng.choice((1, 2, 4, len(_KINDS))))
        self._replicas = len(cluster.replicas)

    async def blow(self, count):
        """So many faults, and then all is mended."""
        cluster, rng = self._cluster, self._rng
        faults = (
            *(self._spoil_network, self._spoil_binds, self._delay_scheduler, self._stall_watch),
            *(self._freeze, self._cut_off_from_lease, self._crash, self._roll, self._roll),
            cluster.api.compact,
        )
        churn = asyncio.create_task(self._churn())
        try:
            for _ in range(count):
                await (rng.choice(faults)() or asyncio.sleep(0))
                await asyncio.sleep(rng.uniform(0, 4))
                self._replace_replicas()
        finally:
            churn.cancel()
        self._mend()

    async def _churn(self):
        cluster, rng = self._cluster, self._rng
        while True:
            for pod in list(cluster.present):
                if rng.random() < (0.25 if pod in cluster.placed else 0.05):
                    cluster.delete_pod(pod)
            kind = rng.choice(self._kinds)
            for scheduler in self._schedulers:
                names = {pod.name for pod in cluster.present}  # They are used again, as a StatefulSet's are.
                name = next(name for n in itertools.count() if (name := f"pod-{n}") not in names)
                if len(names) < 3 * len(cluster.nodes) + 2:
                    cluster.add_pod(Pod(name, scheduler.name, **kind))
            await asyncio.sleep(rng.uniform(0, 2))

    def _any_replica(self):
        """Most often the leader."""
        leader = self._cluster.leader()
        return (
            leader if leader and self._rng.random() < 0.7 else self._rng.choice(self._cluster.replicas[-3:])
        )

    def _chances(self, *names):
        return {name: self._rng.choice((0, 0, 0.05, 0.3)) for name in names}

    def _spoil_network(self):
        requests = self._chances("slow", "lost_request", "lost_reply", "busy")
        events = self._chances("late_event", "repeated_event", "reset_watch")
        self._any_replica().link.faults = Faults(**requests, **events, only=self._rng.choice(("", "/pods")))

    def _spoil_binds(self):
        self._cluster.bind_faults = BindFaults(
            **self._chances("slow", "lost", "failed", "late", "unanswered")
        )

    def _delay_scheduler(self):
        scheduler = self._rng.choice(self._schedulers)
        scheduler.lag = self._rng.choice((0, 0.5, 1.9, 20))
        scheduler.longest_permit = self._rng.choice((0, 0, 1, 8))

    def _stall_watch(self, replica=None):
        (replica or self._any_replica()).link.faults = Faults(silent_watch=1, only="/pods")

    async def _freeze(self):
        """It wakes in mid-step, and perhaps long after another has taken over."""
        replica = self._any_replica()
        replica.interrupt(self._rng.randint(1, 30), lambda: replica.running and replica.freeze())
        await asyncio.sleep(self._rng.choice((3, 12, 20)))
        replica.interrupt(0, None)
        replica.thaw()

    async def _cut_off_from_lease(self):
        link = self._any_replica().link
        link.faults = Faults(lost_request=1, only="/leases")
        await asyncio.sleep(self._rng.choice((12, 30)))
        link.faults = Faults()

    def _crash(self):
        replica = self._any_replica()
        replica.interrupt(self._rng.randint(1, 60), replica.stop)

    async def _roll(self):
        """The successor may have only just started, or have a watch that is behind."""
        cluster, rng, old = self._cluster, self._rng, self._any_replica()
        if not old.running or old.stopping:
            return
        if rng.random() < 0.3:
            cluster.start()
        if rng.random() < 0.5:
            for replica in cluster.running():
                if replica is not old:
                    self._stall_watch(replica)
        await asyncio.sleep(rng.uniform(0, 3))
        if old.running:
            old.terminate()

    def _replace_replicas(self):
        for _ in range(self._replicas - sum(not each.stopping for each in self._cluster.running())):
            self._cluster.start()

    def _mend(self):
        self._cluster.bind_faults = BindFaults()
        self._cluster.set_faults()
        for replica in self._cluster.replicas:
            replica.interrupt(0, None)
        for scheduler in self._schedulers:
            scheduler.lag = scheduler.longest_permit = 0
        self._replace_replicas()
