"""The story for `--story group`: one scheduler is slow, four race, and a group of four acts as a fast one."""

import asyncio
import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.sandbox.demo import stream, verdicts
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.partitions import Change
from shuffler.sandbox.demo.race import PODS_PER_NODE, create_nodes
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.demo.stream import Stream
from shuffler.sandbox.demo.timeline import Timeline
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.kube_scheduler import KubeScheduler
from shuffler.sandbox.rollouts import Rollouts
from shuffler.sandbox.router import Router, refusals
from shuffler.sandbox.workload import enter_together, until

MEMBERS = 4
_GROUP = "shards"
_FULLNESS = 0.95  # Schedulers that race overcommit a node only when they pick its last free place.
_JOB, _URGENT = 0.6, 0.2  # Of the cluster.
_ONE_KEEPS_UP = 18  # Pods a second. The extender allows a scheduler 25.
_KEY = "one-job"
_PRIORITY_CLASS = "urgent"


async def one_scheduler_then_a_group(stage: Stage, screen: Screen, nodes: int) -> None:
    """The same nodes and the same extender throughout, and the same pods in the first three acts."""
    await create_nodes(stage, screen, nodes)
    extender = SlowExtender()
    with screen.working("Starting the extender"):
        await enter_together(stage.cleanup, extender)
    stage.depend_on("the extender", extender.process, stage.cleanup)
    screen.done(
        f"Every scheduler will ask an extender, which takes {extender.delay * 1000:.0f} ms for each pod"
    )
    pods = int(nodes // MEMBERS * PODS_PER_NODE * _FULLNESS) * MEMBERS
    screen.done(f"The stream: {pods} pods, at up to {Stream.pods_a_second} a second")

    template = SchedulerConfig(_GROUP, base=extender.configuration())
    members = GroupConfig(template, MEMBERS).member_configs()
    unconfined = [replace(template, name=member.name, confined=False) for member in members]

    with contextlib.ExitStack() as running:
        one = await _one_scheduler(stage, screen, running, unconfined[0], pods)
        racing = await _unconfined(stage, screen, running, unconfined, pods, one)
    screen.step("Four members of a group, behind the router")
    screen.say(
        f"Every pod names {_GROUP} again, and the router deals them out. Each member prefers its "
        "own nodes. A webhook, the binder, refuses a bind to room that another has taken."
    )
    with contextlib.ExitStack() as needed:  # Afterwards, the user may retire one.
        schedulers = await _start(stage, screen, stage.cleanup, members, needed)
        shares = await _share_out(stage, screen, members)
        routed = await _members(stage, screen, pods, one)
        places = {name: PODS_PER_NODE * shares.size(name) for name in shares.schedulers}
        uneven = await _uneven_demand(stage, screen, places)
        urgent = await _high_priority(stage, screen, places, uneven)
    await enter_together(stage.cleanup, Rollouts(stage.plane, schedulers))
    screen.compare(
        {
            "One scheduler": one,
            "Four, unconfined": racing,
            "Four members": routed,
            "Uneven demand": uneven,
            "High priority": urgent,
        }
    )

    overrides = json.dumps({"spec": {"schedulerName": _GROUP}})
    columns = "custom-columns=SCHEDULER:.spec.schedulerName,NODE:.spec.nodeName"
    stage.commands = {
        "Try": stage.kubectl_line("run", "hello", "--image=pause", f"--overrides={overrides}"),
        "Then": stage.kubectl_line("get", "pod", "hello", "-o", columns),
    }


async def _one_scheduler(
    stage: Stage, screen: Screen, running: contextlib.ExitStack, config: SchedulerConfig, pods: int
) -> Timeline:
    screen.step("One kube-scheduler")
    screen.say(f"Every pod names {_GROUP}.")
    await _start(stage, screen, running, [config])
    timeline = await stream.play(stage, screen, Stream(pods, [_GROUP]))
    _conclude(screen, verdicts.one_scheduler(timeline))
    await stream.clear(stage, screen)
    return timeline


async def _unconfined(
    stage: Stage,
    screen: Screen,
    running: contextlib.ExitStack,
    configs: Sequence[SchedulerConfig],
    pods: int,
    one: Timeline,
) -> Timeline:
    screen.step("Four kube-schedulers, and each may use every node")
    screen.say("With no router, the pods themselves must name the four in turn.")
    await _start(stage, screen, running, configs[1:])
    timeline = await stream.play(stage, screen, Stream(pods, [config.name for config in configs]))
    _conclude(screen, verdicts.unconfined(timeline, one))
    await stream.clear(stage, screen)
    return timeline


async def _share_out(stage: Stage, screen: Screen, configs: Sequence[SchedulerConfig]) -> Change:
    stage.start_controller()
    with screen.counting_moves("Waiting for the nodes to get owners") as on_moves:
        shares = await stage.settle(on_moves, [config.name for config in configs])
    screen.say("Each member's own nodes:", "dim")
    screen.bars(replace(shares, before=shares.after))
    return shares


async def _members(stage: Stage, screen: Screen, pods: int, one: Timeline) -> Timeline:
    router = Router(stage.plane, [_GROUP])
    with screen.working("Starting the router"):
        await enter_together(stage.cleanup, router)
        stage.depend_on("the router", router.process, stage.cleanup)
        await until(router.leads, "the binder to lead")
    stage.places["Router"] = router.metrics_url

    timeline = await stream.play(stage, screen, Stream(pods, [_GROUP]))
    dealt = ", ".join(f"{name} {count}" for name, count in sorted(timeline.schedulers.items()))
    screen.say(f"Pods by member: {dealt}.")
    screen.say(f"Binds that the binder refused: {refusals(router.binds())}.")
    _conclude(screen, verdicts.members(timeline, one, MEMBERS))
    await stream.clear(stage, screen)
    return timeline


async def _uneven_demand(stage: Stage, screen: Screen, places: Mapping[str, int]) -> Timeline:
    job = Stream(round(_JOB * sum(places.values())), [_GROUP], _ONE_KEEPS_UP, _KEY)
    screen.step("Uneven demand")
    screen.say(
        f"{job.pods} pods share a route key, which sends them all to one member. They need {_JOB:.0%} of the "
        f"cluster. They come at {job.pods_a_second} a second, so that one scheduler can keep up."
    )
    timeline = await stream.play(stage, screen, job)
    screen.fullness(places, Counter(), timeline.partitions)
    _conclude(screen, verdicts.uneven_demand(timeline))
    return timeline


async def _high_priority(stage: Stage, screen: Screen, places: Mapping[str, int], job: Timeline) -> Timeline:
    urgent = Stream(round(_URGENT * sum(places.values())), [_GROUP], _ONE_KEEPS_UP, _KEY, _PRIORITY_CLASS)
    screen.step("High priority")
    screen.say(
        f"Those pods stay, and {urgent.pods} that may evict them go to the same member. "
        "A scheduler that had only its own nodes would preempt."
    )
    await asyncio.to_thread(stage.plane.kubectl, "create", "priorityclass", _PRIORITY_CLASS, "--value=1000")
    timeline = await stream.play(stage, screen, urgent)
    screen.fullness(places, job.partitions, timeline.partitions)
    free = Counter({name: room - job.partitions[name] for name, room in places.items()})
    _conclude(screen, verdicts.high_priority(timeline, free))
    return timeline


async def _start(
    stage: Stage,
    screen: Screen,
    running: contextlib.ExitStack,
    configs: Sequence[SchedulerConfig],
    needed: contextlib.ExitStack | None = None,
) -> list[KubeScheduler]:
    """One that exits ends the demo, until `needed` is closed, or else `running`."""
    schedulers = [KubeScheduler(stage.plane, config) for config in configs]
    with screen.working(f"Starting {', '.join(config.name for config in configs)}"):
        await enter_together(running, *schedulers)
    for scheduler in schedulers:
        stage.depend_on(f"kube-scheduler {scheduler.name}", scheduler.process, needed or running)
    return schedulers


def _conclude(screen: Screen, found: Iterable[verdicts.Verdict]) -> None:
    for words, style in found:
        screen.say(words, style)
