"""Seeded mixes of sizes, priorities, spread, affinity, ports and claims, from half full to overfull.

Their outcome depends on the order of binds, so two runs cannot be held equal. The judge reads the group's
run alone, and one scheduler then tries the pods that are left. A seed fixes the input, and not the races.
"""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass

from comparison import bodies
from comparison.arms import Arm
from comparison.bodies import HOST, PRIORITIES, ZONE, Body
from comparison.outcome import Outcome
from comparison.stage import Stage
from comparison.turn import Turn, take_turn
from shuffler.sandbox.waiting import PATIENCE, GaveUp

_WAVES = 3
_FULLNESS = (0.5, 0.75, 0.95, 1.1, 1.4)  # What the pods request, of what the nodes have.
_NODE_CORES = (8, 16, 16, 32)
_POD_CORES = (0.5, 1, 2, 3, 4, 6, 8, 14)
_PORTS = (8080, 9090)


@dataclass(frozen=True)
class Wave:
    bodies: Sequence[Body]
    pause: float | None  # Before the next. None waits for rest.


@dataclass(frozen=True)
class Mix:
    nodes: Sequence[Body]
    storage: Sequence[Body]
    waves: Sequence[Wave]


def mix(seed: int) -> Mix:
    """Priorities tend to rise from wave to wave, so that a full cluster preempts."""
    rng = random.Random(seed)
    cores = rng.choices(_NODE_CORES, k=rng.randint(8, 16))
    of_wave = _FULLNESS[seed % len(_FULLNESS)] * sum(cores) / _WAVES
    storage, waves, apps = [bodies.LOCAL], list[Wave](), list[str]()
    for wave in range(_WAVES):
        arrivals, requested = list[Body](), 0.0
        while requested < of_wave:
            apps.append(f"app-{len(apps)}")
            count, size = rng.randint(2, 8), rng.choice(_POD_CORES)
            count = min(count, 1 + int((of_wave - requested) / size))
            (priority,) = rng.choices([*PRIORITIES], [1 + 3 * (n == wave) for n in range(len(PRIORITIES))])
            workload, needs = _workload(rng, apps, count, size, priority, len(cores))
            arrivals, storage = arrivals + workload, storage + needs
            requested += count * size
        rng.shuffle(arrivals)
        waves.append(Wave(arrivals, rng.choice([0, 0.5, None])))
    return Mix([bodies.node(number, each) for number, each in enumerate(cores)], storage, waves)


def _workload(
    rng: random.Random, apps: Sequence[str], count: int, cores: float, priority: str, nodes: int
) -> tuple[list[Body], list[Body]]:
    """That of the last app, and the storage that it needs."""
    app, other = apps[-1], rng.choice(apps)
    rules: list[Body] = [
        *[{}] * 4,
        bodies.spread(app, ZONE),
        bodies.spread(app, HOST),
        bodies.spread(app, ZONE) | bodies.apart(app, HOST),
        bodies.apart(app, HOST),
        bodies.apart(other, HOST),
        bodies.apart(other, ZONE),
        bodies.near(app, ZONE),
        bodies.near(other, rng.choice([HOST, ZONE])),
        {"nodeSelector": {ZONE: "zone-0"}},
        *({"port": port} for port in _PORTS),
    ]
    claims, kind = [f"{app}-{number}" for number in range(count)], rng.random()
    if kind < 0.8:
        template = bodies.template(app, cores, priority=priority, **rng.choice(rules))
        return [bodies.deployment(count, template)] if kind < 0.3 else bodies.pods(count, template), []
    if kind < 0.9:
        used = [claims[number // 2] for number in range(count)]
        storage = [each for claim in dict.fromkeys(used) for each in bodies.exclusive_claim(claim)]
    else:
        used = claims
        volumes = (bodies.local_volume(name, bodies.node_name(rng.randrange(nodes))) for name in claims)
        storage = [*volumes, *map(bodies.local_claim, claims)]
    templates = (bodies.template(app, cores, priority=priority, claim=claim) for claim in used)
    return [*map(bodies.pod, claims, templates)], storage


def replay_command(seed: int) -> str:
    return (
        f".venv/bin/python -m comparison mixes --first {seed} --seeds 1 --runs 5 --histories build/histories"
    )


async def run(stage: Stage, seed: int, arm: Arm, patience: float = PATIENCE) -> Outcome:
    chosen = mix(seed)
    async with take_turn(arm, chosen.nodes, beside=stage.one) as turn:
        await turn.create_all(chosen.storage)
        claims = (each for each in chosen.storage if "volumeName" in each.get("spec", {}))
        await turn.until_bound([each["metadata"]["name"] for each in claims])
        try:
            for wave in chosen.waves:
                await turn.create_all(wave.bodies)
                await (turn.settle(patience) if wave.pause is None else asyncio.sleep(wave.pause))
            await turn.settle(patience)
        except GaveUp as error:
            return Outcome.of(turn, unrest=str(error))
        outcome = Outcome.of(turn)
        outcome.faults.extend(f"{name} was left, and one places it" for name in await placed_by_one(turn))
        return outcome


async def placed_by_one(turn: Turn) -> list[str]:
    """The pending pods of which the one scheduler binds a copy, or for whose copy it preempts."""
    left = {(life.pod.workload, *life.pod.claims): life.pod.name for life in turn.record.pending}.values()
    began = turn.record.changed
    for name in left:
        stored = await turn.cluster.get(turn.path("Pod", name))
        # Without its other labels, no ReplicaSet adopts the copy.
        stored["metadata"] = {"labels": {"app": stored["metadata"]["labels"]["app"]}}
        await turn.create(bodies.pod(f"{name}-copy", stored, schedulerName=turn.beside.name))
    if left:
        await turn.settle()
    lives = turn.record.lives.values()
    placed = {life.pod.name for life in lives if life.node or any(at > began for at, _ in life.nominations)}
    return [name for name in left if {name, f"{name}-copy"} & placed]
