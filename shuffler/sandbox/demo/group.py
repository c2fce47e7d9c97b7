"""The story for `--story group`: one scheduler is slow, four race, and a group of four is fast and safe."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api import keys
from shuffler.sandbox.demo import stream, verdicts
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.partitions import Change
from shuffler.sandbox.demo.race import PODS_PER_NODE, create_nodes
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.demo.timeline import Timeline
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.kube_scheduler import KubeScheduler
from shuffler.sandbox.rollouts import Rollouts
from shuffler.sandbox.router import Router
from shuffler.sandbox.workload import enter_together

MEMBERS = 4
_GROUP = "shards"
_FULLNESS = 0.95  # Schedulers that race overcommit a node only when they pick its last free place.


async def one_scheduler_then_a_group(stage: Stage, screen: Screen, nodes: int) -> None:
    """The same nodes and the same extender throughout, and the same pods until the last act."""
    await create_nodes(stage, screen, nodes)
    extender = SlowExtender()
    with screen.working("Starting the extender"):
        await enter_together(stage.cleanup, extender)
    stage.depend_on("the extender", extender.process, stage.cleanup)
    screen.done(
        f"Every scheduler will ask an extender, which takes {extender.delay * 1000:.0f} ms for each pod"
    )
    pods = int(nodes // MEMBERS * PODS_PER_NODE * _FULLNESS) * MEMBERS
    screen.done(f"The stream: {pods} pods, at up to {stream.PODS_A_SECOND} a second")

    template = SchedulerConfig(_GROUP, base=extender.configuration())
    members = GroupConfig(template, MEMBERS).member_configs()
    unconfined = [replace(template, name=member.name, confined=False) for member in members]

    with contextlib.ExitStack() as running:
        one = await _one_scheduler(stage, screen, running, unconfined[0], pods)
        racing = await _unconfined(stage, screen, running, unconfined, pods, one)
    screen.step("Four members of a group, behind the router")
    screen.say(f"Each has a partition of the nodes, and every pod names {_GROUP} again.")
    with contextlib.ExitStack() as needed:  # Afterwards, the user may retire one.
        schedulers = await _start(stage, screen, stage.cleanup, members, needed)
        routed, shares = await _members(stage, screen, members, pods, one)
        uneven = await _uneven_demand(stage, screen, pods // 2, shares)
    await enter_together(stage.cleanup, Rollouts(stage.plane, schedulers))
    screen.compare(
        {"One scheduler": one, "Four, unconfined": racing, "Four members": routed, "Uneven demand": uneven}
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
    timeline = (await stream.play(stage, screen, pods, [_GROUP])).timeline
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
    timeline = (await stream.play(stage, screen, pods, [config.name for config in configs])).timeline
    _conclude(screen, verdicts.unconfined(timeline, one))
    await stream.clear(stage, screen)
    return timeline


async def _members(
    stage: Stage, screen: Screen, configs: Sequence[SchedulerConfig], pods: int, one: Timeline
) -> tuple[Timeline, Change]:
    stage.start_controller()
    with screen.counting_moves("Waiting for the nodes to get owners") as on_moves:
        shares = await stage.settle(on_moves, [config.name for config in configs])
    screen.bars(replace(shares, before=shares.after))
    router = Router(stage.plane, [_GROUP])
    with screen.working("Starting the router"):
        await enter_together(stage.cleanup, router)
    stage.depend_on("the router", router.process, stage.cleanup)
    stage.places["Router"] = router.metrics_url

    timeline = (await stream.play(stage, screen, pods, [_GROUP])).timeline
    _conclude(screen, [_dealt(timeline), *verdicts.members(timeline, one, MEMBERS)])
    await stream.clear(stage, screen)
    return timeline, shares


async def _uneven_demand(stage: Stage, screen: Screen, pods: int, shares: Change) -> Timeline:
    screen.step("Uneven demand")
    screen.say(f"{pods} pods share a route-key, which sends them to one member.")
    outcome = await stream.play(stage, screen, pods, [_GROUP], {keys.ROUTE_KEY: "one-job"})
    screen.bars(replace(shares, before=shares.after, after=outcome.owners))
    _conclude(screen, [_dealt(outcome.timeline), *verdicts.uneven_demand(outcome.timeline)])
    return outcome.timeline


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


def _dealt(timeline: Timeline) -> verdicts.Verdict:
    counts = ", ".join(f"{name} {count}" for name, count in sorted(timeline.schedulers.items()))
    return verdicts.Verdict(f"Pods by member: {counts}.", "")


def _conclude(screen: Screen, found: Iterable[verdicts.Verdict]) -> None:
    for words, style in found:
        screen.say(words, style)
