"""How many pods of a trace a group binds, against one scheduler that has every node."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import trace_routed
from benchmarks.api import for_each
from benchmarks.report import markdown, spread
from benchmarks.trace_run import MEMBERS, Outcome, Setup, run
from benchmarks.trace_workload import Workload
from shuffler.errors import InputError, ShufflerError

_COLUMNS = (
    "Schedulers",
    "Bound",
    "Of one scheduler's",
    "Pending that fit a node",
    "Nodes overcommitted",
    "Last bind",
)
_LEAST_PERCENT = 97


@dataclass(frozen=True)
class Options:
    folder: Path | None
    every: int
    offset: int
    share: float  # In percent.
    ungrouped: bool
    routed: bool
    at_once: int
    patience: float  # In minutes.

    def workload(self) -> Workload:
        whole = Workload.read(self.folder) if self.folder else Workload.seeded()
        return whole.sample(self.every, self.offset)


def measure(options: Options, runs: int, progress: Callable[[str], None]) -> str:
    if options.routed and options.ungrouped:
        raise InputError("--routed and --ungrouped exclude each other: only a group's pods are routed")
    workload = options.workload()
    setups = [
        Setup.ONE,
        *[Setup.PARTITIONS] * options.ungrouped,
        Setup.ROUTED if options.routed else Setup.GROUP,
    ]
    done: dict[tuple[Setup, int], Outcome] = {}

    async def run_one(job: tuple[Setup, int]) -> None:
        setup, number = job
        members = _deal(len(workload.pods), options.share, seed=number)
        done[job] = outcome = await run(
            setup, workload, None if options.routed else members, 60 * options.patience
        )
        verdict = outcome.verdict
        summary = (
            f"{setup.value}, run {number + 1} of {runs}: {verdict.bound} bound in {outcome.seconds:.0f} s, "
            f"{verdict.stranded} Pending that fit"
        )
        if verdict.overcommitted:
            raise ShufflerError(f"{summary}, and {verdict.overcommitted} nodes overcommitted")
        progress(summary)

    # The groups take longest, so they start first.
    jobs = [(setup, number) for setup in reversed(setups) for number in range(runs)]
    asyncio.run(for_each(jobs, run_one, options.at_once))
    outcomes = {setup: [done[setup, number] for number in range(runs)] for setup in setups}
    if not median(outcome.verdict.bound for outcome in outcomes[Setup.ONE]):
        raise ShufflerError("one scheduler bound no pod, so there is nothing to compare with; take more rows")
    if options.routed:
        demand = "Every pod names a group of four, whose nodes are spread by GPU model."
        figures = trace_routed.report(outcomes[Setup.ONE], outcomes[Setup.ROUTED], len(workload.pods))
    else:
        demand = f"Of four schedulers, one is sent {options.share:g}% of the pods."
        figures = _report(outcomes)
    unsettled = sum(not each.settled for each in done.values())
    note = f"\n\nRuns cut off after {options.patience:g} minutes: {unsettled}." if unsettled else ""
    return (
        f"- Workload: {workload.source}. One row in {options.every}, from row {options.offset}: "
        f"{len(workload.nodes):,} nodes and {len(workload.pods):,} pods.\n"
        f"- {demand} Runs at once, each on its own control plane: {min(options.at_once, len(jobs))}.\n\n"
        f"{figures}{note}"
    )


def _deal(pods: int, share: float, seed: int) -> list[str]:
    """Exactly that share for the first member and the rest in equal parts, in a random order."""
    first, *others = MEMBERS
    members = [first] * round(pods * share / 100)
    members += (others[index % len(others)] for index in range(pods - len(members)))
    random.Random(seed).shuffle(members)
    return members


def _report(outcomes: dict[Setup, list[Outcome]]) -> str:
    alone = median(outcome.verdict.bound for outcome in outcomes[Setup.ONE])
    percents = {
        setup: [100 * each.verdict.bound / alone for each in runs] for setup, runs in outcomes.items()
    }
    lines: list[Sequence[str]] = [
        (
            setup.value,
            spread([each.verdict.bound for each in runs]),
            spread(percents[setup], "%", digits=1),
            spread([each.verdict.stranded for each in runs]),
            spread([each.verdict.overcommitted for each in runs]),
            spread([each.seconds for each in runs], " s"),
        )
        for setup, runs in outcomes.items()
    ]
    stranded = any(each.verdict.stranded for each in outcomes[Setup.GROUP])
    enough = median(percents[Setup.GROUP]) >= _LEAST_PERCENT
    met = ("**no**" if missed else "yes" for missed in (not enough, stranded, False))
    lines.append(("Target for the group", "", f"at least {_LEAST_PERCENT}%", "0", "0", ""))
    lines.append(("Met", "", *met, ""))
    return markdown(_COLUMNS, lines)
