"""What a run of a group's churn found: its tables, and the faults that fail it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.groups.churn.load import Load
from benchmarks.groups.churn.members import CHANGES, JOINED, REMOVED, Members
from benchmarks.groups.churn.waits import KIND, waited
from benchmarks.measuring.leaks import Footprint, Trend, trends
from benchmarks.measuring.report import percentile, spread, verdict, verdicts
from testbed.judging.judge import overcommitted
from testbed.judging.record import Life, Record
from testbed.tables import markdown

_LONGEST_WAIT = 60
_STRANDED = 300
_KILLED, _RESIZED, _AT_WORK = "was killed", "was stopped for a resize", "stayed"


@dataclass
class Outcome:
    record: Record
    load: Load
    members: Members
    began: float
    ended: float = 0.0
    controller: list[Footprint] = field(default_factory=list)
    router: list[Footprint] = field(default_factory=list)
    failure: str | None = None  # What cut the run short.

    def faults(self) -> list[str]:
        found = [self.failure] if self.failure else []
        if nodes := overcommitted(self.record):
            found.append(f"overcommitted: {', '.join(sorted(nodes))}")
        found += (
            f"stranded: {life.pod.name}"
            for life in self.record.pending
            if waited(life, self.ended) > _STRANDED
        )
        found += (f"{program}: {trend.leak}" for program, trend in self._trends() if trend.leak)
        needed = {
            "no member joined": self.members.changes[JOINED],
            "no member was removed": self.members.changes[REMOVED],
            "no pod waited for a killed member": _KILLED in map(self._fate, self.record.lives.values()),
            "it was too short to show a leak": self._trends(),
        }
        return found + [f"the run proves nothing: {lack}" for lack, seen in needed.items() if not seen]

    def misses(self) -> Iterator[str]:
        """A line for each pod that waited too long, by which to find the cause."""
        for life in self.record.lives.values():
            if (seconds := waited(life, self.ended)) > _LONGEST_WAIT:
                member = life.pod.spec.scheduler_name
                yield (
                    f"{life.pod.name}, created at {life.created - self.began:.0f} s, waited {seconds:.1f} s "
                    f"for {life.node or 'nothing'}. Its member {member} {self._fate(life)}"
                )

    def tables(self) -> str:
        waits = ("Wait for a bind", "Pods", "Median", "99th percentile", "Longest", "Over 60 s")
        gauges = ("Median and range", "Second fifth", "Last fifth", "Target", "Met")
        tables = verdicts(self._totals()), markdown(waits, self._waits()), markdown(gauges, self._gauges())
        return "\n\n".join(tables)

    def _totals(self) -> list[list[str]]:
        lives, over = self.record.lives.values(), len(overcommitted(self.record))
        longest = max((waited(life, self.ended) for life in lives), default=0)
        return [
            verdict("Minutes", f"{(self.ended - self.began) / 60:.1f}"),
            verdict("Pods", f"{len(lives):,}"),
            verdict("Pods unbound at the end", str(len(self.record.pending))),
            verdict("Workloads left out, as they might not have fitted", str(self.load.left_out)),
            *(verdict(f"Members {change}", str(self.members.changes[change])) for change in CHANGES),
            verdict("Nodes overcommitted", str(over), "0", not over),
            verdict(
                "Longest wait", f"{longest:.1f} s", f"at most {_LONGEST_WAIT} s", longest <= _LONGEST_WAIT
            ),
        ]

    def _waits(self) -> Iterator[list[str]]:
        lives = list(self.record.lives.values())
        parts = {"All pods": lives}
        for fate in (_AT_WORK, _RESIZED, _KILLED):
            for life in sorted(lives, key=lambda each: each.pod.labels[KIND]):
                if self._fate(life) == fate:
                    parts.setdefault(f"`{life.pod.labels[KIND]}`, whose member {fate}", []).append(life)
        for name, part in parts.items():
            if seconds := [waited(life, self.ended) for life in part]:
                figures = (
                    f"{each:.2f} s" for each in (median(seconds), percentile(seconds, 99), max(seconds))
                )
                yield [name, f"{len(seconds):,}", *figures, str(sum(s > _LONGEST_WAIT for s in seconds))]

    def _fate(self, life: Life) -> str:
        """Of its member, while it waited."""
        for fate, absences in ((_KILLED, self.members.killed), (_RESIZED, self.members.resized)):
            if any(absence.touches(life) for absence in absences):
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
