"""A cluster on virtual time, with real controllers in it, for a seeded scenario or a test to script.

@simulated(rebalance_delay=30)
async def test_something(world):
    world.add_schedulers("a", "b")
    world.add_nodes(10)
    world.start()
    await world.rest()
    assert world.sizes() == {"a": 5, "b": 5}
"""

import asyncio
import inspect
import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from maintainer import SchedulerState
from shuffler import NodeShuffler
from shuffler.api import keys
from shuffler.kube.client import Client
from shuffler.kube.election import LEASE_NAME
from shuffler.kube.resources import BY_KIND, LEASES, NODE_PARTITIONS, SCHEDULERS
from shuffler.kube.wire import format_micro_time
from shuffler.plugins.registry import Registry
from shuffler.runtime.timing import now
from shuffler.settings import Settings
from shuffler.units import format_time
from tests.simulation.api import MemoryApi
from tests.simulation.binder_lease import BinderLease
from tests.simulation.loop import Process, VirtualEnvironment, VirtualLoop
from tests.simulation.network import Faults, Link
from tests.simulation.schedulers import SPECS, Schedulers, handoff_of, mode_of

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
MACHINE_KINDS = NODES, NM_NODES, CNRS = [resource.path() for resource in BY_KIND.values()]
ROSTER = SCHEDULERS.path()
PARTITIONS = NODE_PARTITIONS.path()
LEADER_LEASES = LEASES.within(Link.namespace).path()
HEARTBEAT_LEASES = LEASES.within("kube-system").path()


def wall_clock(skew=0):
    return EPOCH + timedelta(seconds=now() + skew)


def owner_of(body):
    return body["metadata"].get("annotations", {}).get(keys.OWNER) or None


class Replica(Process):
    def __init__(self, world, name, skew):
        super().__init__()
        self.link = Link(world.api, random.Random(world.rng.random()), name)
        environment = VirtualEnvironment(
            random.Random(world.rng.random()),
            order=world.order,
            same_races=world.same_races,
            **world.environment,
        )
        self.shuffler = NodeShuffler(
            Client(self.link, random=environment.random),
            world.settings,
            registry=world.registry,
            clock=lambda: wall_clock(skew),
            environment=environment,
        )
        self.task = asyncio.create_task(self.shuffler.run(), name=name, context=self.context)
        self.running = True

    @property
    def queue(self):
        return self.shuffler.partitions._nodes._queue

    @property
    def moves(self):
        return self.shuffler.partitions._moves

    def stop(self):
        """SIGTERM."""
        self.thaw()
        if self.running:
            self.running = False
            self.task.cancel()

    def kill(self):
        """SIGKILL: requests on their way still land, and nothing more is sent."""
        self.link.connect(False)
        self.stop()


class World:
    def __init__(self, settings, seed=0):
        self.settings = settings
        self.registry = Registry()  # Its plugins must be async: a plain method would get a real thread.
        self.environment = {}  # Fields of each new replica's `VirtualEnvironment`.
        self.rng = random.Random(seed)
        self.order = random.Random(f"order {seed}")  # Of each replica's subscribers.
        self.same_races = False  # See `ShuffledBroadcaster`.
        self.api = MemoryApi(wall_clock)
        self.replicas = []  # Also those that have stopped.
        self.sources = {}  # How each Scheduler beats: "status", "lease", or "bare" for not at all.
        self.silent = set()
        self.late = set()  # Alive, but a script times their beats.
        self.skews = {}
        self.modes = {}  # The key in `SPECS` that each Scheduler is created with.
        self.groups = {}  # And the group.
        self.binder = BinderLease(self.api, LEADER_LEASES, wall_clock)
        self.schedulers = Schedulers(self.api, self._acknowledges)
        self._faults, self._reachable = Faults(), True
        self._numbers = itertools.count()

    # Machines

    def add(self, collection, name, owner=None, zone="a"):
        annotations = {"example.com/rack": name} | ({} if owner is None else {keys.OWNER: owner})
        metadata = {"name": name, "labels": {"zone": zone}, "annotations": annotations}
        self.api.create(collection, {"metadata": metadata, "spec": {"taints": []}})

    def add_nodes(self, count, owners=(None,), zone="a"):
        """Deals them out to `owners` in turn, and returns their names."""
        names = [f"node-{next(self._numbers)}" for _ in range(count)]
        for name, owner in zip(names, itertools.cycle(owners)):
            self.add(NODES, name, owner, zone)
        return names

    def annotate(self, collection, name, key, value):
        self.api.patch(collection, name, {"metadata": {"annotations": {key: value}}})

    def owners(self):
        stored = self.api.objects[NM_NODES] | self.api.objects[NODES]
        return {name: owner_of(body) for name, body in stored.items()}

    def pools(self):
        """By zone if the controller spreads by that, and otherwise one."""
        stored = self.api.objects[NM_NODES] | self.api.objects[NODES]
        spread_by = self.settings.spread_by
        return {name: tuple(map(body["metadata"]["labels"].get, spread_by)) for name, body in stored.items()}

    def sizes(self):
        return dict(Counter(self.owners().values()))

    def handoffs(self):
        return {name: found for name, body in self.api.objects[NODES].items() if (found := handoff_of(body))}

    def writes(self, since=0, kinds=MACHINE_KINDS):
        """What controllers have written on machines after that `api.version`."""
        return [c for c in self.api.history[max(since - 1, 0) :] if c.author and c.collection in kinds]

    # Schedulers

    def add_schedulers(self, *names, source="bare", spec=None):
        for name in names:
            lease = {"lease": {"namespace": "kube-system", "name": name}} if source == "lease" else {}
            if lease and name not in self.api.objects[HEARTBEAT_LEASES]:
                self.api.create(HEARTBEAT_LEASES, {"metadata": {"name": name}, "spec": {}})
            group = {"group": self.groups[name]} if self.groups.get(name) else {}
            fields = lease | group | SPECS[self.modes.get(name, "Immediate")] | (spec or {})
            self.api.create(ROSTER, {"metadata": {"name": name}, "spec": fields})
            self.sources[name] = source
            self.silent.discard(name)
            self.beat(name)

    def spec(self, name):
        return self.api.get(ROSTER, name)["spec"]

    def set_spec(self, name, **fields):
        self.api.patch(ROSTER, name, {"spec": fields})

    def balanced(self, name):
        return self.api.get(PARTITIONS, name)["status"]["conditions"][0]

    def is_up(self, name):
        return self._reachable and name in self.alive()

    def _acknowledges(self, name):
        return self.is_up(name) and mode_of(self.spec(name)) == "Acknowledge"

    def delete_scheduler(self, name):
        self.api.delete(ROSTER, name)
        del self.sources[name]
        self.silent.discard(name)

    def beat(self, name):
        time = wall_clock(self.skews.get(name, 0))
        if self.sources[name] == "status":
            self.api.patch(ROSTER, name, {"status": {"lastUpdateTime": format_time(time)}}, "status")
        elif self.sources[name] == "lease":
            spec = {"holderIdentity": name, "renewTime": format_micro_time(time)}
            self.api.patch(HEARTBEAT_LEASES, name, {"spec": spec})

    def alive(self):
        return [name for name, source in self.sources.items() if source == "bare" or name not in self.silent]

    async def _keep_beating(self):
        while True:
            await asyncio.sleep(self.settings.scheduler_timeout / 4)
            for name in self.alive() if self._reachable else ():
                if name not in self.late:
                    self.beat(name)

    # Controllers

    def start(self, skew=0):
        replica = Replica(self, f"replica-{len(self.replicas)}", skew)
        replica.link.faults = self._faults
        replica.link.connect(self._reachable)
        self.replicas.append(replica)
        return replica

    async def start_with(self, nodes, owners, source="bare"):
        """A fair cluster at rest. Returns the nodes' names."""
        self.add_schedulers(*owners, source=source)
        names = self.add_nodes(nodes, owners)
        self.start()
        await self.rest()
        return names

    def running(self):
        return [replica for replica in self.replicas if replica.running]

    def leader(self):
        return next((replica for replica in self.running() if replica.shuffler.election.leading), None)

    def pause(self, mode):
        """None resumes."""
        if LEASE_NAME not in self.api.objects[LEADER_LEASES]:
            self.api.create(LEADER_LEASES, {"metadata": {"name": LEASE_NAME}})
        self.annotate(LEADER_LEASES, LEASE_NAME, keys.PAUSED, mode)

    def set_faults(self, **faults):
        """Takes the fields of `Faults`, and with none heals the network."""
        self._faults = Faults(**faults)
        for replica in self.replicas:
            replica.link.faults = self._faults

    def set_reachable(self, reachable):
        """Takes the API server away from controllers and schedulers alike, or brings it back."""
        self._reachable = reachable
        for replica in self.running():
            replica.link.connect(reachable)

    # Waiting

    async def until(self, condition, within=600, what="the condition to hold", period=0.5):
        deadline = now() + within
        while not condition():
            self._raise_crashes()
            assert now() < deadline, f"waited {within} s for {what}; sizes are {self.sizes()}"
            await asyncio.sleep(period)

    async def rest(self):
        """Waits until the leader says that it has nothing left to do. Whether it is right is not judged."""
        idle_since = now()
        rest_after_planning = 30 * self.environment.get("longest_thread", 0)

        def at_rest():
            nonlocal idle_since
            if not self._idle():
                idle_since = now()
            return now() > idle_since + self.settings.settle + 1 + rest_after_planning

        await self.until(at_rest, what="the leader to come to rest")

    def _idle(self):
        if not (leader := self.leader()) or any(r.link.troubled_until > now() for r in self.replicas):
            return False
        shuffler = leader.shuffler
        if shuffler.state.problem or leader.queue or SchedulerState.UNKNOWN in shuffler.state.states.values():
            return False
        beating = SchedulerState.ACTIVE, SchedulerState.DRAINING
        active = {name for name, state in shuffler.state.states.items() if state in beating}
        lease = self.api.objects[LEADER_LEASES].get(LEASE_NAME, {"metadata": {}})
        paused = keys.PAUSED in lease["metadata"].get("annotations", {})
        balanced = shuffler.state.may_act and shuffler.reporter.progress.balanced
        return active == set(self.alive()) and balanced and bool(shuffler.state.pause) == paused

    def _raise_crashes(self):
        for replica in self.replicas:
            if replica.task.done() and not replica.task.cancelled():
                raise AssertionError(f"{replica.link.name} crashed") from replica.task.exception()

    def run(self, script):
        """Runs `script(world)`. Fails also if a controller crashes, or leaves a task or a watch behind."""
        errors = []
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.get_loop().set_exception_handler(lambda _, context: errors.append(context))
            runner.run(self._run(script))
        assert not errors, f"a callback failed: {errors}"

    async def _run(self, script):
        beating = asyncio.create_task(self._keep_beating())
        try:
            await script(self)
        finally:
            beating.cancel()
            for replica in self.replicas:
                replica.stop()
            await asyncio.sleep(self.settings.leader_elect_retry_period + 1)
        self._raise_crashes()
        assert not (leaked := asyncio.all_tasks() - {asyncio.current_task()}), f"leaked tasks: {leaked}"
        assert not self.api.watches, "a watch was left open"


def simulated(**settings):
    """Makes a test of an async function whose first argument is a `World` with these `Settings`."""

    def decorate(script):
        def test(**arguments):
            World(Settings(**settings)).run(lambda world: script(world, **arguments))

        test.__signature__ = inspect.Signature(list(inspect.signature(script).parameters.values())[1:])
        return test

    return decorate
