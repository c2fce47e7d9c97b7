"""A group behind the router against one kube-scheduler: how fast they bind pods, and for how much CPU."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from benchmarks.report import markdown, spread, verdict, verdicts
from benchmarks.stream_run import MOST_WAITING, Outcome, pods_for, run
from shuffler.admin.scheduler_config import MEMBER_QPS
from shuffler.errors import InputError
from shuffler.sandbox.extender import SlowExtender

_ONE, _FOUR, _EIGHT, _BARE = "One scheduler", "Four members", "Eight members", "Bare loop"
_SCHEDULERS = {_ONE: 1, _FOUR: 4, _EIGHT: 8, _BARE: 8}
_COLUMNS = (
    "Schedulers",
    "Pods a second",
    "Schedulers' CPU a pod",
    "Router's",
    "Controller's",
    "API server's",
    "All",
    "Cores busy",
    "Routed",
    "Nodes overcommitted",
)
_DELAY = 0.04
_FEWEST_NODES = 40  # With fewer, a member's share of the pods may not fit its partition.

Outcomes = Mapping[str, Sequence[Outcome]]


def behind_extender(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    with SlowExtender(_DELAY) as extender:
        outcomes = _alternate((_ONE, _FOUR, _EIGHT, _BARE), nodes, extender.configuration(), runs, progress)
    four, eight = (_ratios(outcomes, "rate", setup, _ONE) for setup in (_FOUR, _EIGHT))
    ceiling = _ratios(outcomes, "rate", _EIGHT, _BARE)
    judged = [
        verdict(
            "Four members against one scheduler",
            spread(four, " times", 2),
            "at least 3.5",
            median(four) >= 3.5,
        ),
        verdict(
            "Eight members against one scheduler, and against the bare loop",
            f"{spread(eight, ' times', 2)}, and {spread(ceiling, ' times', 2)}",
            "at least 6, or at least 1",
            median(eight) >= 6 or median(ceiling) >= 1,
        ),
    ]
    return _report(f"Behind an extender that takes {1000 * _DELAY:g} ms", nodes, outcomes, judged)


def without_extender(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    outcomes = _alternate((_ONE, _FOUR), nodes, None, runs, progress)
    cpu = _ratios(outcomes, "schedulers", _FOUR, _ONE)
    judged = [
        verdict(
            "Four members' CPU against one scheduler's",
            spread(cpu, " times", 2),
            "at most 1.3",
            median(cpu) <= 1.3,
        ),
        verdict(
            "Their pods a second against its", spread(_ratios(outcomes, "rate", _FOUR, _ONE), " times", 2)
        ),
    ]
    return (
        _report("No extender", nodes, outcomes, judged)
        + "\n\nArithmetic, not measured: on a machine each, and with nothing else in the way, "
        f"four members would bind 4 / {median(cpu):.2f} = {4 / median(cpu):.1f} times as many pods a second."
    )


def _alternate(
    setups: Sequence[str],
    nodes: int,
    base: dict[str, object] | None,
    runs: int,
    progress: Callable[[str], None],
) -> Outcomes:
    if nodes < _FEWEST_NODES:
        raise InputError(f"a stream of pods needs --nodes {_FEWEST_NODES} or more, not {nodes}")
    outcomes: dict[str, list[Outcome]] = {setup: [] for setup in setups}
    for number in range(runs):
        for setup in setups:
            outcome = asyncio.run(run(_SCHEDULERS[setup], nodes, base, bare=setup == _BARE))
            outcomes[setup].append(outcome)
            progress(
                f"{setup}, run {number + 1} of {runs}: {outcome.rate:.1f} pods a second, "
                f"{outcome.schedulers:.1f} ms of CPU each, {outcome.overcommitted} nodes overcommitted"
            )
    return outcomes


def _ratios(outcomes: Outcomes, field: str, setup: str, baseline: str) -> list[float]:
    """Run by run, as a machine's speed drifts."""
    pairs = zip(outcomes[setup], outcomes[baseline], strict=True)
    return [getattr(ours, field) / getattr(theirs, field) for ours, theirs in pairs]


def _report(title: str, nodes: int, outcomes: Outcomes, judged: Sequence[Sequence[str]]) -> str:
    rows = [
        (
            setup,
            spread([each.rate for each in runs], digits=1),
            spread([each.schedulers for each in runs], " ms", 2),
            spread([each.router for each in runs], " ms", 2),
            spread([each.controller for each in runs], " ms", 2),
            spread([each.api_server for each in runs], " ms", 2),
            spread([each.all for each in runs], " ms", 2),
            spread([each.busy_cores for each in runs], digits=2),
            spread([each.routed for each in runs], "%", 1),
            spread([each.overcommitted for each in runs]),
        )
        for setup, runs in outcomes.items()
    ]
    worst = max(each.overcommitted for runs in outcomes.values() for each in runs)
    safe = verdict("Nodes overcommitted, in the worst run", str(worst), "0", not worst)
    return (
        f"- {title}. {nodes:,} nodes and {pods_for(nodes):,} pods, of which at most {MOST_WAITING} wait "
        f"at once. Each scheduler has a QPS of {MEMBER_QPS}.\n\n"
        f"{markdown(_COLUMNS, rows)}\n\n{verdicts([*judged, safe])}"
    )
