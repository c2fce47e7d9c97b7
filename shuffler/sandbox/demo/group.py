"""The story for `--story group`: one scheduler is slow, four race, and a group of four acts as a fast one."""

import asyncio
import contextlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.runtime.timing import now
from shuffler.sandbox.demo import verdicts
from shuffler.sandbox.demo.cluster import PODS_PER_NODE, Stream
from shuffler.sandbox.demo.stage import PODS, Stage
from shuffler.sandbox.demo.timeline import Sampler, Timeline
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.rollouts import Rollouts
from shuffler.sandbox.router import RouterProcess, refusals
from shuffler.sandbox.waiting import enter_together

MEMBERS = 4
_GROUP = "shards"
_FULLNESS = 0.95  # Schedulers that race overcommit a node only when they pick its last free place.
_JOB, _URGENT = 0.6, 0.2  # Of the cluster.
_ONE_KEEPS_UP = 18  # Pods a second. The extender allows a scheduler 25.
_KEY = "one-job"
_PRIORITY_CLASS = "urgent"
_SAMPLE_INTERVAL = 0.1
_PATIENCE = 45.0  # Without a bind. A member tries a pod that did not fit again after 30 s.


async def one_scheduler_then_a_group(stage: Stage) -> None:
    """The same nodes and the same extender throughout, and the same pods in the first three acts."""
    screen, extender = stage.screen, SlowExtender()
    with screen.working("Starting the extender"):
        await enter_together(stage.cleanup, extender)
    stage.depend_on("the extender", extender.process, stage.cleanup)
    screen.done(
        f"Every scheduler will ask an extender, which takes {extender.delay * 1000:.0f} ms for each pod"
    )
    stream = Stream(int(len(stage.nodes) // MEMBERS * PODS_PER_NODE * _FULLNESS) * MEMBERS, [_GROUP])
    screen.done(f"The stream: {stream.pods} pods, at up to {stream.pods_a_second} a second")
    group = GroupConfig(SchedulerConfig(_GROUP, base=extender.configuration()), MEMBERS)
    one, racing = await _without_a_group(stage, group, stream)

    screen.step("Four members of a group, behind the router")
    screen.say(
        f"Every pod names {_GROUP} again, and the router deals them out. Each member prefers its "
        "own nodes. A webhook, the binder, refuses a bind to room that another has taken."
    )
    members = group.member_configs()
    with contextlib.ExitStack() as needed:  # Afterwards, the user may retire one.
        processes = await stage.start_kube_schedulers(members, stage.cleanup, needed)
        stage.start_controller()
        shares = await stage.settle("Waiting for the nodes to get owners", group.names)
        screen.say("Each member's own nodes:", "dim")
        screen.bars(replace(shares, before=shares.after))
        routed = await _members(stage, stream, one)
        places = {name: PODS_PER_NODE * shares.size(name) for name in group.names}
        uneven = await _uneven_demand(stage, places)
        urgent = await _high_priority(stage, places, uneven)
    await enter_together(stage.cleanup, Rollouts(stage.plane, zip(members, processes, strict=True)))
    acts = "One scheduler", "Four, unconfined", "Four members", "Uneven demand", "High priority"
    screen.compare(dict(zip(acts, (one, racing, routed, uneven, urgent), strict=True)))

    overrides = json.dumps({"spec": {"schedulerName": _GROUP}})
    columns = "custom-columns=SCHEDULER:.spec.schedulerName,NODE:.spec.nodeName"
    stage.invitation |= {
        "Try": stage.kubectl_line("run", "hello", "--image=pause", f"--overrides={overrides}"),
        "Then": stage.kubectl_line("get", "pod", "hello", "-o", columns),
    }


async def _without_a_group(stage: Stage, group: GroupConfig, stream: Stream) -> tuple[Timeline, Timeline]:
    screen = stage.screen
    first, *others = (replace(group.template, name=name, confined=False) for name in group.names)
    with contextlib.ExitStack() as running:
        screen.step("One kube-scheduler")
        screen.say(f"Every pod names {_GROUP}.")
        await stage.start_kube_schedulers([first], running)
        one = await _play(stage, stream)
        screen.conclude(verdicts.one_scheduler(one))
        await stage.delete_pods()

        screen.step("Four kube-schedulers, and each may use every node")
        screen.say("With no router, the pods themselves must name the four in turn.")
        await stage.start_kube_schedulers(others, running)
        racing = await _play(stage, replace(stream, schedulers=group.names))
        screen.conclude(verdicts.unconfined(racing, one))
        await stage.delete_pods()
    return one, racing


async def _members(stage: Stage, stream: Stream, one: Timeline) -> Timeline:
    screen, router = stage.screen, RouterProcess(stage.plane)
    with screen.working("Starting the router"):
        await enter_together(stage.cleanup, router.serving(_GROUP))
    stage.depend_on("the router", router.process, stage.cleanup)
    stage.invitation = {"Router": router.metrics_url} | stage.invitation

    timeline = await _play(stage, stream)
    dealt = ", ".join(f"{name} {count}" for name, count in sorted(timeline.schedulers.items()))
    screen.say(f"Pods by member: {dealt}.")
    screen.say(f"Binds that the binder refused: {refusals(router.binds())}.")
    screen.conclude(verdicts.members(timeline, one, MEMBERS))
    await stage.delete_pods()
    return timeline


async def _uneven_demand(stage: Stage, places: Mapping[str, int]) -> Timeline:
    job = Stream(round(_JOB * sum(places.values())), [_GROUP], _ONE_KEEPS_UP, _KEY)
    stage.screen.step("Uneven demand")
    stage.screen.say(
        f"{job.pods} pods share a route key, which sends them all to one member. They need {_JOB:.0%} of the "
        f"cluster. They come at {job.pods_a_second} a second, so that one scheduler can keep up."
    )
    timeline = await _play(stage, job)
    stage.screen.fullness(places, Counter(), timeline.partitions)
    stage.screen.conclude(verdicts.uneven_demand(timeline))
    return timeline


async def _high_priority(stage: Stage, places: Mapping[str, int], job: Timeline) -> Timeline:
    urgent = Stream(round(_URGENT * sum(places.values())), [_GROUP], _ONE_KEEPS_UP, _KEY, _PRIORITY_CLASS)
    stage.screen.step("High priority")
    stage.screen.say(
        f"Those pods stay, and {urgent.pods} that may evict them go to the same member. "
        "A scheduler that had only its own nodes would preempt."
    )
    await asyncio.to_thread(stage.plane.kubectl, "create", "priorityclass", _PRIORITY_CLASS, "--value=1000")
    timeline = await _play(stage, urgent)
    stage.screen.fullness(places, job.partitions, timeline.partitions)
    free = Counter({name: room - job.partitions[name] for name, room in places.items()})
    stage.screen.conclude(verdicts.high_priority(timeline, free))
    return timeline


async def _play(stage: Stage, stream: Stream) -> Timeline:
    """Returns when all its pods are bound, or no more are being bound."""
    timeline, sampler, began = Timeline(stream.pods, stream.pods_a_second), Sampler(stage.pods), now()
    with stage.screen.charting(timeline) as redraw:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(stage.create(PODS, stream.bodies(), stream.pods_a_second))
            while timeline.last.bound < stream.pods and timeline.last.seconds < timeline.seconds + _PATIENCE:
                await asyncio.sleep(_SAMPLE_INTERVAL)
                timeline.samples.append(sampler.sample(now() - began, stage.pods))
                redraw()
    pods = sampler.own(stage.pods)
    timeline.schedulers = Counter(pod.scheduler_name for pod in pods)
    timeline.partitions = Counter(stage.nodes[pod.node].owner for pod in pods if pod.node)
    return timeline
