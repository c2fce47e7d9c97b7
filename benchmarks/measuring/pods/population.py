"""The seeded pods of a large cluster, each made from a sample when it is needed."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.measuring.pods.samples import Kind, Samples, Stage

MEMBERS = tuple(f"scheduler-{index}" for index in range(4))
PODS_PER_NODE = 30
NODE_TYPES = 20

_DAEMON_SETS = 2
_KINDS = {Kind.DEPLOYMENT: 60, Kind.STATEFUL_SET: 15, Kind.JOB: 25}
_REPLICAS = {1: 25, 2: 20, 3: 20, 5: 12, 10: 11, 30: 8, 100: 3.5, 500: 0.5}
_NAMESPACES = 300


@dataclass(frozen=True, slots=True)
class Owner:
    """A controller, and what its pods have in common."""

    number: int
    kind: Kind
    millicores: int
    mib: int
    trait: str = ""  # Its pods are made from these samples, and not from those of its kind.

    @property
    def namespace(self) -> str:
        return f"team-{self.number % _NAMESPACES}"

    @property
    def revision(self) -> str:
        return f"{self.number * 2654435761 % 16**10:010x}"


@dataclass(slots=True, eq=False)
class Replica:
    owner: Owner
    ordinal: int
    node: int
    stage: Stage = Stage.READY
    generation: int = 0  # How often it has been replaced by a new pod.
    version: int = 1
    scheduler: str = ""  # If the router has chosen it.
    rule: str = ""

    @property
    def name(self) -> str:
        app = f"service-{self.owner.number}"
        if self.owner.kind is Kind.STATEFUL_SET:
            return f"{app}-{self.ordinal}"
        return f"{app}-{self.owner.revision}-{self.ordinal:04x}{self.generation}"

    @property
    def uid(self) -> str:
        return f"{self.owner.number:08x}-0000-4000-8000-{self.ordinal:06x}{self.generation:06x}"

    def json(self, samples: Samples) -> str:
        owner = self.owner
        usual = "default-scheduler" if owner.kind is Kind.DAEMON_SET else MEMBERS[owner.number % 4]
        values = {
            "name": self.name,
            "namespace": owner.namespace,
            "uid": self.uid,
            "version": str(self.version),
            "app": f"service-{owner.number}",
            "owner": f"{owner.number:08x}-0000-4000-9000-000000000000",
            "revision": owner.revision,
            "ordinal": str(self.ordinal),
            "node": node_name(self.node),
            "scheduler": self.scheduler or usual,
            "rule": self.rule,
            "type": f"type-{owner.number % NODE_TYPES}",
            "cpu": f"{owner.millicores}m",
            "memory": f"{owner.mib}Mi",
        }
        pieces = samples[owner.trait or owner.kind][self.stage].copy()
        pieces[1::2] = [values[blank] for blank in pieces[1::2]]
        return "".join(pieces)


def node_name(number: int) -> str:
    return f"node-{number:06}"


def running(nodes: int, count: int) -> list[Replica]:
    """The same number on each node. Thirty of them ask for about two thirds of its CPU."""
    pods = [
        Replica(owner, node, node)
        for owner in (Owner(number, Kind.DAEMON_SET, 100, 128) for number in range(_DAEMON_SETS))
        for node in range(nodes)
    ]
    replicas = ((owner, ordinal) for owner, size in workloads(_DAEMON_SETS) for ordinal in range(size))
    pods += (Replica(*next(replicas), index % nodes) for index in range(count - len(pods)))
    return pods[:count]


def hopeless(count: int) -> list[Replica]:
    """Marked pods that ask for more CPU than any node has free, ten to a Job."""
    owners = [
        Owner(10**6 + number, Kind.JOB, 31_400 + number % 100, 1024 + number) for number in range(count)
    ]
    return [Replica(owners[index // 10], index % 10, 0, Stage.MARKED) for index in range(count)]


def workloads(first: int) -> Iterator[tuple[Owner, int]]:
    """Numbered from `first`, each with its number of replicas."""
    rng = random.Random(0)
    for number in itertools.count(first):
        (kind,) = rng.choices(list(_KINDS), list(_KINDS.values()))
        (replicas,) = rng.choices(list(_REPLICAS), list(_REPLICAS.values()))
        yield Owner(number, kind, rng.randrange(50, 1301, 10), rng.randrange(64, 4097, 64)), replicas
