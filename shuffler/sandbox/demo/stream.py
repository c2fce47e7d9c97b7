"""One stream of pods, and what the watches show while it is scheduled."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shuffler.participant.resources import NODES
from shuffler.runtime.timing import now
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.partitions import Owners
from shuffler.sandbox.demo.race import CPU
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.demo.timeline import Sample, Timeline
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.workload import delete_pods, open_workload, until, watched

PODS_A_SECOND = 100
_SAMPLE_INTERVAL = 0.1
_PATIENCE = 90.0  # Without a bind.


@dataclass(frozen=True)
class Outcome:
    timeline: Timeline
    owners: Owners


async def play(
    stage: Stage,
    screen: Screen,
    pods: int,
    names: Sequence[str],
    annotations: Mapping[str, str] | None = None,
) -> Outcome:
    """The pods name these schedulers in turn. Returns when all are bound, or no more are being bound."""

    def body(number: int, scheduler: str) -> dict[str, object]:
        name = f"pod-{number:05}"
        return pod_body(name, scheduler, CPU) | {"metadata": {"name": name, "annotations": annotations}}

    timeline = Timeline(pods, PODS_A_SECOND)
    async with watched(stage.client, NODES) as nodes, open_workload(stage.client) as workload:
        await until(lambda: nodes.objects, "the nodes to be listed")
        with screen.charting(timeline) as redraw:
            async with asyncio.TaskGroup() as tasks:
                began = now()
                bodies = map(body, range(pods), itertools.cycle(names))
                tasks.create_task(workload.stream(bodies, PODS_A_SECOND))
                while timeline.last.bound < pods and timeline.last.seconds < timeline.seconds + _PATIENCE:
                    await asyncio.sleep(_SAMPLE_INTERVAL)
                    timeline.samples.append(Sample.of(now() - began, workload.pods, nodes.objects.values()))
                    redraw()
        timeline.schedulers = Counter(pod.scheduler for pod in workload.pods)
        return Outcome(timeline, {name: node.owner for name, node in nodes.objects.items()})


async def clear(stage: Stage, screen: Screen) -> None:
    with screen.working("Deleting the pods"):
        await asyncio.to_thread(delete_pods, stage.plane)
