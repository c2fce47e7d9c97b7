"""What a run of a group's churn found: its tables, and the faults that fail it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.churn import Trend, trends
from benchmarks.controller import Footprint
from benchmarks.group_churn_judge import Judge, Wait
from benchmarks.group_churn_load import Load
from benchmarks.group_churn_members import CHANGES, JOINED, REMOVED, Members
from benchmarks.report import markdown, percentile, spread, verdict, verdicts

_LONGEST_WAIT = 60
_STRANDED = 300
_KILLED, _RESIZED, _AT_WORK = "was killed", "was stopped for a resize", "stayed"


@dataclass
class Outcome:
    judge: Judge
    load: Load
    members: Members
    began: float
    ended: float = 0.0
    controller: list[Footprint] = field(default_factory=list)
    router: list[Footprint] = field(default_factory=list)
    failure: str | None = None  # What cut the run short.

    def faults(self) -> list[str]:
        found = [self.failure] if self.failure else []
        if self.judge.overcommitted:
            found.append(f"overcommitted: {', '.join(sorted(self.judge.overcommitted))}")
        unbound = (wait for wait in self.judge.waits.values() if wait.bound is None)
        found += (f"stranded: {wait.pod}" for wait in unbound if wait.seconds(self.ended) > _STRANDED)
        found += (f"{program}: {trend.leak}" for program, trend in self._trends() if trend.leak)
        needed = {
            "no member joined": self.members.changes[JOINED],
            "no member was removed": self.members.changes[REMOVED],
            "no pod waited for a killed member": _KILLED in map(self._fate, self.judge.waits.values()),
            "it was too short to show a leak": self._trends(),
        }
        return found + [f"the run proves nothing: {lack}" for lack, seen in needed.items() if not seen]

    def misses(self) -> Iterator[str]:
        """A line for each pod that waited too long, by which to find the cause."""
        for wait in self.judge.waits.values():
            if (seconds := wait.seconds(self.ended)) > _LONGEST_WAIT:
                yield (
                    f"{wait.pod}, created at {wait.created - self.began:.0f} s, waited {seconds:.1f} s "
                    f"for {wait.node or 'nothing'}. Its member {wait.member} {self._fate(wait)}"
                )

    def tables(self) -> str:
        waits = ("Wait for a bind", "Pods", "Median", "99th percentile", "Longest", "Over 60 s")
        gauges = ("Median and range", "Second fifth", "Last fifth", "Target", "Met")
        tables = verdicts(self._totals()), markdown(waits, self._waits()), markdown(gauges, self._gauges())
        return "\n\n".join(tables)

    def _totals(self) -> list[list[str]]:
        judge, waits = self.judge, self.judge.waits.values()
        longest = max((wait.seconds(self.ended) for wait in waits), default=0)
        return [
            verdict("Minutes", f"{(self.ended - self.began) / 60:.1f}"),
            verdict("Pods", f"{len(waits):,}"),
            verdict("Pods unbound at the end", str(sum(wait.bound is None for wait in waits))),
            verdict("Workloads left out, as they might not have fitted", str(self.load.left_out)),
            *(verdict(f"Members {change}", str(self.members.changes[change])) for change in CHANGES),
            verdict("Nodes overcommitted", str(len(judge.overcommitted)), "0", not judge.overcommitted),
            verdict(
                "Longest wait", f"{longest:.1f} s", f"at most {_LONGEST_WAIT} s", longest <= _LONGEST_WAIT
            ),
        ]

    def _waits(self) -> Iterator[list[str]]:
        waits = list(self.judge.waits.values())
        parts = {"All pods": waits}
        for fate in (_AT_WORK, _RESIZED, _KILLED):
            for wait in sorted(waits, key=lambda each: each.kind):
                if self._fate(wait) == fate:
                    parts.setdefault(f"`{wait.kind}`, whose member {fate}", []).append(wait)
        for name, part in parts.items():
            if seconds := [wait.seconds(self.ended) for wait in part]:
                figures = (
                    f"{each:.2f} s" for each in (median(seconds), percentile(seconds, 99), max(seconds))
                )
                yield [name, f"{len(seconds):,}", *figures, str(sum(s > _LONGEST_WAIT for s in seconds))]

    def _fate(self, wait: Wait) -> str:
        """Of its member, while it waited."""
        for fate, absences in ((_KILLED, self.members.killed), (_RESIZED, self.members.resized)):
            if any(absence.touches(wait) for absence in absences):
                return fate
        return _AT_WORK

    def _gauges(self) -> Iterator[Sequence[str]]:
        for program, trend in self._trends():
            unit, digits = (f" {trend.unit}", 1) if trend.unit else ("", 0)
            early, late = (spread(values, unit, digits) for values in (trend.early, trend.late))
            name, target = f"{program}: {trend.name.lower()}", f"at most {trend.slack:g}{unit} more"
            yield [name, early, *verdict(name, late, target, not trend.leak)[1:]]

    def _trends(self) -> list[tuple[str, Trend]]:
        if len(self.controller) < 5:
            return []
        return [
            *(("Controller", trend) for trend in trends(self.controller)),
            *(("Router", trend) for trend in trends(self.router) if trend.name != "Tasks"),
        ]
