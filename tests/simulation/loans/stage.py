"""A group in a `World`, for a seeded scenario or a test to script.

@grouped()
async def test_something(group):
    await group.start(a=2, b=2)  # The nodes a-0, a-1, b-0 and b-1, of 4 CPUs each.
    group.fill("a-0", "a-1")
    await group.bound(group.add_pods("a"))
"""

import asyncio
import inspect
import itertools

from shuffler.api import keys
from shuffler.settings import Settings
from tests.simulation.api import merge
from tests.simulation.loans.members import Members, bind_volume
from tests.simulation.loans.promises import check_all_history, loan_of, moves_in
from tests.simulation.loans.room import CLAIMS, HOST, LATE_BINDING, STORAGE_CLASSES, within
from tests.simulation.promises import check_still
from tests.simulation.schedulers import PODS
from tests.simulation.world import NODES, PARTITIONS, World

GROUP = "shards"
NAMESPACE = "team"
CPUS = 4


class Group:
    def __init__(self, world):
        self.world, self.api = world, world.api
        self.members = Members(world)
        self.room = self.members.room
        self._numbers = itertools.count()
        for name, mode in {LATE_BINDING: "WaitForFirstConsumer", "remote": "Immediate"}.items():
            body = {"metadata": {"name": name}, "provisioner": "example.com/disk", "volumeBindingMode": mode}
            self.api.create(STORAGE_CLASSES, body)

    # Setting up

    def add_member(self, name, source="status", **spec):
        self.world.modes.setdefault(name, "Drain")
        self.world.add_schedulers(name, source=source, spec=merge({"group": GROUP}, spec))

    def add_node(self, name, owner=None, cpus=CPUS, labels=None):
        amounts = {"cpu": str(cpus), "memory": "16Gi", "pods": "110"}
        metadata = {"name": name, "labels": {HOST: name, "zone": "a"} | (labels or {})}
        metadata["annotations"] = {keys.OWNER: owner} if owner else {}
        if owner and self.world.spec(owner).get("labelNodes"):
            metadata["labels"][keys.LABEL] = owner
        ready = {"type": "Ready", "status": "True"}
        status = {"capacity": amounts, "allocatable": amounts, "conditions": [ready]}
        self.api.create(NODES, {"metadata": metadata, "spec": {}, "status": status})

    def set_up(self, **sizes):
        """Weights follow the sizes, so that the partitions are fair as they are."""
        for name, size in sizes.items():
            self.add_member(name, weight=size)
            for number in range(size):
                self.add_node(f"{name}-{number}", name)

    async def start(self, **sizes):
        self.set_up(**sizes)
        self.world.start()
        await self.world.rest()

    async def start_full(self, **sizes):
        """The first member has no room."""
        await self.start(**sizes)
        return self.fill(*(node for node, owner in self.world.owners().items() if owner == next(iter(sizes))))

    # Pods

    def add_pods(self, scheduler, count=1, *, cpu=CPUS, app=None, namespace=NAMESPACE, labels=None, **spec):
        """One workload, unless `app` adds them to another. Returns their keys."""
        app = app or f"app-{next(self._numbers)}"
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": app, "uid": app, "controller": True}
        metadata = {"labels": {"app": app} | (labels or {}), "ownerReferences": [owner]}
        container = {"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}
        spec = {"schedulerName": scheduler, "priority": 0, "containers": [container]} | spec
        status = {"phase": "Running" if "nodeName" in spec else "Pending"}
        names = [f"{app}-{next(self._numbers)}" for _ in range(count)]
        for name in names:
            body = {"metadata": metadata | {"name": name}, "spec": spec, "status": status}
            self.api.create(within(PODS, namespace), body)
        return [f"{namespace}/{name}" for name in names]

    async def add_marked(self, scheduler, count=1, **options):
        """Their scheduler marks them, and then tries no pod until it is taken out of `members.idle`."""
        self.members.idle.discard(scheduler)
        pods = self.add_pods(scheduler, count, **options)
        await asyncio.sleep(0.1)
        self.members.idle.add(scheduler)
        return pods

    def add_apart(self, scheduler, count, app=None, **options):
        """No two of them may share a node, which the controller cannot read."""
        app = app or f"apart-{next(self._numbers)}"
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return self.add_pods(scheduler, count, cpu=1, app=app, affinity=affinity, **options)

    def fill(self, *nodes, **options):
        """With pods that someone else has bound."""
        return [key for node in nodes for key in self.add_pods("default-scheduler", nodeName=node, **options)]

    def add_claim(self, storage_class=LATE_BINDING, *, bound_to=None, name=None):
        """Returns `spec.volumes` for its pod."""
        name = name or f"claim-{next(self._numbers)}"
        body = {"metadata": {"name": name}, "spec": {"storageClassName": storage_class}}
        self.api.create(within(CLAIMS, NAMESPACE), body | {"status": {"phase": "Pending"}})
        if bound_to:
            bind_volume(self.api, NAMESPACE, name, bound_to)
        return volumes_of(name)

    def patch_pod(self, key, patch):
        namespace, name = key.split("/")
        self.api.patch(within(PODS, namespace), name, patch)

    def delete_pods(self, pods):
        for namespace, name in [key.split("/") for key in pods]:
            self.api.delete(within(PODS, namespace), name)

    # Trouble

    def end_watches(self, collection):
        for watch in [watch for watch in self.api.watches if watch.collection == collection]:
            watch.end()

    def forbid(self, collection):
        """A real server lets a watch run until its timeout. This saves the wait."""
        self.api.forbidden.add(collection)
        self.end_watches(collection)

    # Looking

    def nodes_of(self, pods):
        return [self.room.pods[key].node for key in pods]

    def loans(self):
        return {name: loan for name, body in self.room.nodes.items() if (loan := loan_of(body))}

    def moves(self, since=0):
        return list(moves_in(self.world.writes(since)))

    def trips(self, since=0):
        return [(move.node, move.target, move.reason) for move in self.moves(since)]

    def status(self, name):
        return self.api.get(PARTITIONS, name)["status"]

    def balance_shown(self, since):
        """Each status that the Balanced condition has been written with."""
        writes = self.world.writes(since, [PARTITIONS])
        return {write.after["status"]["conditions"][0]["status"] for write in writes}

    def loans_ready(self, name):
        conditions = self.status(name)["conditions"]
        return next(((c["status"], c["reason"]) for c in conditions if c["type"] == "LoansReady"), None)

    def metric(self, name, replica=None, **labels):
        registry = (replica or self.world.leader()).shuffler.metrics.registry
        return registry.get_sample_value(f"shuffler_{name}", labels)

    # Waiting

    async def bound(self, pods, within=60):
        await self.world.until(lambda: all(self.nodes_of(pods)), within, f"{pods[:3]} to be bound")
        return self.nodes_of(pods)

    async def lent(self, count=1, within=20):
        await self.world.until(lambda: len(self.loans()) >= count, within, f"{count} loans")
        return list(self.loans())

    async def stays_still(self, seconds):
        since = self.api.version
        await asyncio.sleep(seconds)
        check_still(self.world, since, 0)

    async def no_loans(self, within):
        await self.world.until(lambda: not self.loans(), within, "every loan to end")

    async def releasing(self, within=20):
        await self.world.until(self.world.handoffs, within, "a handoff to begin")
        return next(iter(self.world.handoffs()))


def volumes_of(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def play(world, script):
    """Runs `script(group)`, and then judges every write."""
    try:
        world.run(lambda _: script(Group(world)))
    finally:
        check_all_history(world)  # A bad write is the likely cause of any later failure.


def grouped(**settings):
    """Makes a test of an async function whose first argument is a `Group`."""

    def decorate(script):
        def test(**arguments):
            play(World(Settings(**settings)), lambda group: script(group, **arguments))

        test.__signature__ = inspect.Signature(list(inspect.signature(script).parameters.values())[1:])
        return test

    return decorate
