"""The seeded pods of a large cluster, each made from a sample when it is needed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.measuring.pods.samples import Kind, Samples, Stage

MEMBERS = tuple(f"scheduler-{index}" for index in range(4))
PODS_PER_NODE = 30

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


@dataclass(slots=True)
class Replica:
    owner: Owner
    ordinal: int
    node: int
    stage: Stage = Stage.READY
    generation: int = 0  # How often it has been replaced by a new pod.
    version: int = 1

    def json(self, samples: Samples) -> str:
        owner, ordinal = self.owner, self.ordinal
        app, revision = f"service-{owner.number}", f"{owner.number * 2654435761 % 16**10:010x}"
        keeps_name = owner.kind is Kind.STATEFUL_SET
        values = {
            "name": f"{app}-{ordinal}" if keeps_name else f"{app}-{revision}-{ordinal:04x}{self.generation}",
            "namespace": f"team-{owner.number % _NAMESPACES}",
            "uid": f"{owner.number:08x}-0000-4000-8000-{ordinal:06x}{self.generation:06x}",
            "version": str(self.version),
            "app": app,
            "owner": f"{owner.number:08x}-0000-4000-9000-000000000000",
            "revision": revision,
            "ordinal": str(ordinal),
            "node": f"node-{self.node:06}",
            "scheduler": "default-scheduler" if owner.kind is Kind.DAEMON_SET else MEMBERS[owner.number % 4],
            "cpu": f"{owner.millicores}m",
            "memory": f"{owner.mib}Mi",
        }
        pieces = samples[owner.kind][self.stage].copy()
        pieces[1::2] = [values[blank] for blank in pieces[1::2]]
        return "".join(pieces)


def running(nodes: int, count: int) -> list[Replica]:
    """The same number on each node. Thirty of them ask for about two thirds of its CPU."""
    pods = [
        Replica(owner, node, node)
        for owner in (Owner(number, Kind.DAEMON_SET, 100, 128) for number in range(_DAEMON_SETS))
        for node in range(nodes)
    ]
    replicas = _replicas(random.Random(0))
    pods += (Replica(*next(replicas), index % nodes) for index in range(count - len(pods)))
    return pods[:count]


def hopeless(count: int) -> list[Replica]:
    """Marked pods that ask for more CPU than any node has free, ten to a Job."""
    owners = [
        Owner(10**6 + number, Kind.JOB, 31_400 + number % 100, 1024 + number) for number in range(count)
    ]
    return [Replica(owners[index // 10], index % 10, 0, Stage.MARKED) for index in range(count)]


def queued(count: int, batch: int) -> list[Replica]:
    """New pods of the same mix, each meant for a node of its own."""
    replicas = _replicas(random.Random(batch), number=(batch + 2) * 10**6)
    return [Replica(*next(replicas), node, Stage.QUEUED) for node in range(count)]


def _replicas(rng: random.Random, number: int = _DAEMON_SETS) -> Iterator[tuple[Owner, int]]:
    while True:
        (kind,) = rng.choices(list(_KINDS), list(_KINDS.values()))
        (replicas,) = rng.choices(list(_REPLICAS), list(_REPLICAS.values()))
        owner = Owner(number, kind, rng.randrange(50, 1301, 10), rng.randrange(64, 4097, 64))
        yield from ((owner, ordinal) for ordinal in range(replicas))
        number += 1
