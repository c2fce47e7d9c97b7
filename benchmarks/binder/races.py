"""How long real kube-schedulers wait for the binder: in a failover, beside a hold, and with no rival."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

from benchmarks.measuring.report import spread, verdict, verdicts
from shuffler.settings import Settings
from testbed.judging import judge
from testbed.programs import control_plane
from testbed.races import alone
from testbed.races.failover import racing
from testbed.races.hold import preempt
from testbed.trace import Trace

_MEMBERS = ("shards", "shards-2", "shards-3", "shards-4")
_AFTER_CRASH = Settings().leader_elect_lease_duration + 12
_LONGEST_PAUSE = {"SIGTERM": 2, "SIGKILL": _AFTER_CRASH, "SIGSTOP": _AFTER_CRASH}


async def measure(trace: Trace, runs: int, progress: Callable[[str], None]) -> str:
    rows = [*await _failovers(runs, progress), *await _holds(runs), await _alone(trace)]
    return f"- Every flag of the leader election has its default.\n\n{verdicts(rows)}"


async def _failovers(runs: int, progress: Callable[[str], None]) -> list[list[str]]:
    pauses, overcommitted, binds = defaultdict(list), 0, 0
    for number in range(runs):
        with control_plane() as plane:
            async with racing(plane, _MEMBERS) as race:
                for name, disruption in race.disruptions.items():
                    pauses[name].append(await race.longest_pause(disruption))
                    progress(f"Run {number + 1}, {name}: {pauses[name][-1]:.1f} s")
                overcommitted += len(judge.overcommitted(race.record))
                binds += len(race.record.bound)
    rows = []
    for name, seconds in pauses.items():
        most = _LONGEST_PAUSE.get(name)
        target = (f"at most {most:g} s", median(seconds) <= most) if most else ("", False)
        rows.append(verdict(f"The longest pause in binds: {name}", spread(seconds, " s", 1), *target))
    return [
        *rows,
        verdict(f"Nodes overcommitted, by {binds:,} binds", str(overcommitted), "0", not overcommitted),
    ]


async def _holds(runs: int) -> list[list[str]]:
    outcomes = []
    for _ in range(runs):
        with control_plane() as plane:
            outcomes.append(await preempt(plane))
    waits, evicted = [max(each.waits) for each in outcomes], sum(len(each.evicted) for each in outcomes)
    return [
        verdict(
            "A small pod's wait beside a hold", spread(waits, " s", 1), "at most 5 s", median(waits) <= 5
        ),
        verdict("Small pods evicted", str(evicted), "0", not evicted),
    ]


async def _alone(trace: Trace) -> list[str]:
    with control_plane() as plane:
        results = await alone.results(plane, trace)
    others = results.total() - results["admitted"]
    return verdict(f"Refusals of one scheduler, in {results.total():,} binds", str(others), "0", not others)
