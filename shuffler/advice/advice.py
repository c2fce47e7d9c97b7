"""From a measurement to what the operator should do. One tuned scheduler is preferred to any group."""

import math
from collections.abc import Collection, Iterator

from msgspec import Struct

from shuffler.admin.group_config import MOST_MEMBERS
from shuffler.admin.scheduler_config import MEMBER_QPS
from shuffler.advice.measurement import Limit, Measurement
from shuffler.advice.mix import GROUP, Mix
from shuffler.api.pods import DEFAULT_SCHEDULER

_USABLE = 0.9  # Of a scheduler's speed. A cycle has parts that are not timed, and a group refuses some binds.
# As shares of a plain scheduler's own work for a pod, from the benchmark short-of-cpu.
_AFFINITY = 0.35  # A member also filters and scores the nodes by our labels.
_WATCHING = 0.07  # And it reads each pod that another member binds.
_SPARE_QPS = 1.2
_DEFAULT_QPS = 50
_FEWEST_SCORED = 100  # Nodes. kube-scheduler looks for so many, whatever its percentage.
_OVERHEAD = 150  # To set up the filtering and scoring of any number of nodes costs as much as so many more.
_FIRST_PERCENT = 10


class Advice(Struct, rename="camel"):
    limit: Limit
    reason: str
    pods_per_second: float  # Of one scheduler whose QPS allows them.
    next_limit: Limit | None  # What it would meet at that speed, if that is not `limit`.
    together_percent: float | None  # None: no pods were read.
    rate: float | None
    members: int | None  # 1: it needs no group. None: no group reaches the rate, or none was asked for.
    settings: dict[str, object]  # For the one scheduler's KubeSchedulerConfiguration.
    values: dict[str, object] | None  # For the chart.
    steps: list[str]


def advise(measured: Measurement, mix: Mix, rate: float | None, profiles: Collection[str]) -> Advice:
    limit = measured.limit
    too_slow = rate is not None and rate > _USABLE * measured.speed
    if too_slow and limit is Limit.NONE:
        limit = measured.cycle_limit
    advice = Advice(
        limit,
        _reason(measured, limit),
        round(measured.speed, 2),
        None if limit is measured.cycle_limit else measured.cycle_limit,
        round(100 * mix.together, 1) if mix.pods else None,
        rate,
        members=1,
        settings={},
        values=None,
        steps=[],
    )
    if not (rate and too_slow):
        _keep_one(advice, measured)
    elif percentage := _enough_nodes(measured, rate):
        advice.settings["percentageOfNodesToScore"] = percentage
        advice.steps.append(
            f"One tuned scheduler should be enough. It scores {measured.nodes_scored:,.0f} of "
            f"{measured.nodes:,} nodes for each pod: set percentageOfNodesToScore to {percentage}, "
            "and measure again."
        )
        _allow(advice, measured, rate)
    else:
        _make_group(advice, measured, mix, rate, takes_over=DEFAULT_SCHEDULER in profiles)
    if limit is not Limit.NONE:
        advice.steps += _remarks(measured)
    return advice


def _reason(measured: Measurement, limit: Limit) -> str:
    waits = f"Pods waited {_time(measured.queued)} in its queue, on average."
    match limit:
        case Limit.QPS:
            return f"Pods waited {_time(measured.throttled)} for its client's rate limiter, on average."
        case Limit.EXTENDER:
            extenders, cycle = _time(measured.in_extenders), _time(measured.cycle)
            return f"Extenders take {extenders} of its {cycle} for a pod. {waits}"
        case Limit.CPU if measured.is_clogged:
            return f"Most of its time goes to trying and marking pods that do not fit. {waits}"
        case Limit.CPU:
            return f"It takes {_time(measured.cycle)} to find a pod's node. {waits}"
        case Limit.NONE:
            return f"It kept up. {waits}"


def _keep_one(advice: Advice, measured: Measurement) -> None:
    if advice.rate:
        tuned = "tuned " * measured.is_throttled
        if_all_fit = ", if they all fit" * measured.is_clogged
        advice.steps.append(f"One {tuned}scheduler is enough for {advice.rate:g} pods a second{if_all_fit}.")
        _allow(advice, measured, advice.rate)
    elif advice.limit is Limit.NONE:
        advice.steps.append(
            "A group would not help with this load. If bursts are rare, measure around one, or give --rate."
        )
    elif advice.limit is Limit.QPS:
        advice.steps.append("Tune this one scheduler first. To learn whether that is enough, give --rate.")
        _allow(advice, measured, measured.speed)
    else:
        advice.members = None
        advice.steps.append(
            "A group can be faster. To size one, give --rate with the pods a second you need."
        )


def _allow(advice: Advice, measured: Measurement, rate: float) -> None:
    """No series has the QPS itself. It may be above the rate already, and must not be lowered."""
    qps = _qps(rate)
    if measured.is_throttled:
        qps = max(qps, min(_qps(measured.speed), MEMBER_QPS))
        advice.settings["clientConnection"] = {"qps": qps, "burst": 2 * qps}
        advice.steps.append(
            f"It binds no more pods a second than clientConnection.qps, which is {_DEFAULT_QPS} by default. "
            f"Raise that to {qps}, and clientConnection.burst to {2 * qps}."
        )
    elif rate > _DEFAULT_QPS:
        advice.steps.append(
            f"Check that clientConnection.qps is at least {qps}; its default is {_DEFAULT_QPS}."
        )


def _qps(rate: float) -> int:
    return _DEFAULT_QPS * math.ceil(_SPARE_QPS * rate / _DEFAULT_QPS)


def _enough_nodes(measured: Measurement, rate: float) -> int | None:
    """The highest percentageOfNodesToScore that reaches the rate, if any does."""
    if measured.cycle_limit is not Limit.CPU or not (measured.nodes_scored and measured.by_node):
        return None
    time_for_nodes = _USABLE / rate - (measured.cycle - measured.by_node)
    nodes = (measured.nodes_scored + _OVERHEAD) * time_for_nodes / measured.by_node - _OVERHEAD
    if not _FEWEST_SCORED <= nodes <= measured.nodes:
        return None
    return math.floor(100 * nodes / measured.nodes) or None


def _burden(measured: Measurement, share: float) -> float:
    """What a member with this share of the pods has to do, if one scheduler with all of them has 1."""
    own_work = 1 - measured.in_extenders / measured.cycle
    return share + own_work * (share * _AFFINITY + (1 - share) * _WATCHING)


def _make_group(advice: Advice, measured: Measurement, mix: Mix, rate: float, *, takes_over: bool) -> None:
    speeds = {}
    for members in range(2, MOST_MEMBERS + 1):
        speeds[members] = _USABLE * measured.speed / _burden(measured, mix.busiest(members))
        if speeds[members] >= rate:
            break
    else:
        advice.members, most = None, max(speeds.values())
        cause = f"it has at most {MOST_MEMBERS} members"
        if (share := mix.busiest(max(speeds, key=speeds.__getitem__))) > 1.5 / MOST_MEMBERS:
            cause = f"pods that must stay together give one member {share:.0%} of all"
        elif measured.cycle_limit is Limit.CPU:
            cause = "each member spends CPU on the pods of all others"
        advice.steps.append(
            f"No group reaches {rate:g} pods a second, since {cause}. The most is about {figure(most)}. "
            "Ask for less, or make each pod take less time."
        )
        return
    group: dict[str, object] = {"members": members}
    if (qps := _qps(measured.speed)) > MEMBER_QPS:
        group["qps"] = qps
    if takes_over:
        group |= {"group": DEFAULT_SCHEDULER, "percent": _FIRST_PERCENT}
    advice.members, advice.values = members, {"groups": {GROUP: group}}
    advice.steps.append(f"A group of {members} should reach about {figure(speeds[members])} pods a second.")
    if advice.limit is Limit.QPS:
        advice.steps.append(f"Raising clientConnection.qps alone stops at about {figure(measured.speed)}.")
    if measured.has_extender:
        advice.steps.append(
            f"Put your KubeSchedulerConfiguration in groups.{GROUP}.config, or members will call no "
            f"extender. Your extenders must answer {members} calls at once as fast as one."
        )
        group.setdefault("qps", MEMBER_QPS)  # Else that of the configuration would hold.
    if measured.cycle_limit is Limit.CPU:
        advice.steps.append(
            "Each member needs as many free cores as this scheduler has. If it has over 16, raise "
            "parallelism first."
        )
        for fewer in range(2, members):
            if percentage := _enough_nodes(measured, rate * _burden(measured, mix.busiest(fewer))):
                advice.steps.append(
                    f"If they may choose among fewer nodes, {fewer} members should do, with "
                    f"percentageOfNodesToScore at {percentage} in groups.{GROUP}.config."
                )
                break
    advice.steps.append(
        f"The values give it {_FIRST_PERCENT}% of the workloads; raise percent to 100 for the whole speed."
        if takes_over
        else f"Workloads use it with schedulerName: {GROUP}."
    )


def _remarks(measured: Measurement) -> Iterator[str]:
    if measured.lacks_cpu and measured.cycle_limit is Limit.CPU:
        yield (
            "It ran for less than half of the time that it took. Look for a CPU limit, a busy machine or a "
            "plugin that waits: that may be all that is wrong."
        )
    if measured.wasted > 0.25:
        yield (
            f"{measured.wasted:.0%} of its time went to pods that did not fit, which the speed leaves out. "
            f"With as many of those, it binds about {figure(measured.speed * (1 - measured.wasted))} pods a "
            "second. Give them room or a scheduling gate first."
        )


def _time(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{round(number, 2):.2g}"
