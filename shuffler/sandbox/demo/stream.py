"""One stream of pods, and what the watches show while it is scheduled."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shuffler.api import keys
from shuffler.participant.resources import NODES
from shuffler.runtime.timing import now
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.race import CPU
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.demo.timeline import Sampler, Timeline
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.workload import delete_pods, open_workload, until, watched

_SAMPLE_INTERVAL = 0.1
_PATIENCE = 45.0  # Without a bind. A member tries a pod that did not fit again after 30 s.


@dataclass(frozen=True)
class Stream:
    pods: int
    schedulers: Sequence[str]
    """The pods name these in turn."""
    pods_a_second: int = 100
    route_key: str | None = None
    priority_class: str | None = None

    def bodies(self) -> Iterator[dict[str, Any]]:
        for number, scheduler in zip(range(self.pods), itertools.cycle(self.schedulers)):
            body: dict[str, Any] = pod_body(f"{self.priority_class or 'pod'}-{number:05}", scheduler, CPU)
            if self.route_key:
                body["metadata"]["annotations"] = {keys.ROUTE_KEY: self.route_key}
            if self.priority_class:
                body["spec"]["priorityClassName"] = self.priority_class
            yield body


async def play(stage: Stage, screen: Screen, stream: Stream) -> Timeline:
    """Returns when all its pods are bound, or no more are being bound."""
    timeline = Timeline(stream.pods, stream.pods_a_second)
    async with watched(stage.client, NODES) as nodes, open_workload(stage.client) as workload:
        await until(lambda: nodes.objects and workload.listed, "the nodes and pods to be listed")
        sampler = Sampler(workload.pods)
        with screen.charting(timeline) as redraw:
            async with asyncio.TaskGroup() as tasks:
                began = now()
                tasks.create_task(workload.stream(stream.bodies(), stream.pods_a_second))
                while (
                    last := timeline.last
                ).bound < stream.pods and last.seconds < timeline.seconds + _PATIENCE:
                    await asyncio.sleep(_SAMPLE_INTERVAL)
                    timeline.samples.append(
                        sampler.sample(now() - began, workload.pods, nodes.objects.values())
                    )
                    redraw()
        pods = sampler.own(workload.pods)
        timeline.schedulers = Counter(pod.scheduler for pod in pods)
        timeline.partitions = Counter(nodes.objects[pod.node].owner for pod in pods if pod.node)
        return timeline


async def clear(stage: Stage, screen: Screen) -> None:
    with screen.working("Deleting the pods"):
        await asyncio.to_thread(delete_pods, stage.plane)
