"""What a run of a group's churn found: its tables, and the faults that fail it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.groups.churn.members import CHANGES, JOINED, REMOVED, Members
from benchmarks.groups.churn.replicas import ROLES, Replicas
from benchmarks.groups.churn.taints import HeldTaints
from benchmarks.groups.churn.unchecked import Unchecked
from benchmarks.groups.churn.waits import KIND, waited
from benchmarks.measuring.leaks import Footprint, Trend, trends
from benchmarks.measuring.report import percentile, spread, verdict, verdicts
from testbed.judging.judge import breaches, overcommitted
from testbed.judging.record import Life, Record
from testbed.tables import markdown

_STRANDED = 300  # Seconds.
_NEAR_CAPACITY = 85  # Percent.
_FEWEST_SAMPLES = 5
_MORE_RESERVATIONS = 2
_KILLED, _RESIZED, _AT_WORK = "was killed", "was stopped for a resize", "stayed"
_TAKEN, _HELD = " has taken the ", " is held for "  # From the binder's refusals.


@dataclass
class Outcome:
    record: Record
    members: Members
    replicas: Replicas
    taints: HeldTaints
    began: float
    ended: float = 0.0
    use: list[float] = field(default_factory=list)
    controller: list[Footprint] = field(default_factory=list)
    router: list[Footprint] = field(default_factory=list)  # This and `reservations`: of the spared replica.
    reservations: list[int] = field(default_factory=list)
    reservations_left: int = 0  # On both replicas, after the rest.
    unchecked: Unchecked = field(default_factory=Unchecked)
    failure: str | None = None  # What cut the run short.

    def faults(self) -> list[str]:
        found = [self.failure] if self.failure else []
        if nodes := overcommitted(self.record):
            found.append(f"overcommitted: {', '.join(sorted(nodes))}")
        if stranded := self._stranded():
            found.append(f"stranded: {', '.join(life.pod.name for life in stranded)}")
        if self.taints.nodes:
            found.append(f"still tainted: {', '.join(sorted(self.taints.nodes))}")
        if self.reservations_left:
            found.append(f"reservations left: {self.reservations_left}")
        found += (f"{program}: {trend.leak}" for program, trend in self._trends() if trend.leak)
        needed = {
            "the nodes were not near capacity": median(self.use or [0]) >= _NEAR_CAPACITY,
            "no members raced": self._refused(_TAKEN),
            "no hold refused a bind": self._refused(_HELD),
            "no node was tainted": self.taints.seen,
            "no member joined": self.members.changes[JOINED],
            "no member was removed": self.members.changes[REMOVED],
            "no pod waited for a killed member": _KILLED in map(self._fate, self.record.lives.values()),
            **{f"the router's {role} was never killed": self.replicas.kills[role] for role in ROLES},
            "it was too short to show a leak": self._trends(),
        }
        return found + [f"the run proves nothing: {lack}" for lack, seen in needed.items() if not seen]

    def evidence(self) -> Iterator[str]:
        """What became of the pods that are stranded, and of those on a node as it was overcommitted."""
        lives, suspects = self.record.lives.values(), self._stranded()
        wrong = {breach.pod for breach in breaches(self.record)}
        for life in (each for each in lives if each.pod.name in wrong):
            suspects += (e for e in lives if e.node == life.node and e.bound <= life.bound < e.gone)
        steps = {(at, life.pod.name, what) for life in suspects for at, what in life.steps()}
        for at, name, what in sorted(steps):
            if at <= self.ended:
                yield f"At {at - self.began:.3f} s: {name} {what}"
        yield from self.unchecked.log if wrong else ()

    def tables(self) -> str:
        waits = ("Wait for a bind", "Pods", "Median", "99th percentile", "Longest")
        gauges = ("Median and range", "Second fifth", "Last fifth", "Target", "Met")
        tables = verdicts(self._totals()), markdown(waits, self._waits()), markdown(gauges, self._gauges())
        return "\n\n".join(tables)

    def _totals(self) -> list[list[str]]:
        lives = self.record.lives.values()
        counts = {
            "Pods": len(lives),
            "Pods refused, as a rival had taken the room": self._refused(_TAKEN),
            "Pods that preempted": sum(bool(life.nominations) for life in lives),
            "Pods evicted": len(self.record.evicted),
            "Pods refused, as the room was held": self._refused(_HELD),
            "Times that a held node was tainted": self.taints.seen,
            **{f"Members {change}": self.members.changes[change] for change in CHANGES},
            **{f"Kills of the router's {role}": self.replicas.kills[role] for role in ROLES},
            "Binds that passed unchecked, for want of an answer": self.unchecked.failed_open,
            "Binds that passed `unguarded`, for want of a leader": self.unchecked.unguarded,
        }
        faults = {
            "Nodes overcommitted": len(overcommitted(self.record)),
            f"Pods unbound at the end, or for {_STRANDED} s": len(self._stranded()),
            "Taints left": len(self.taints.nodes),
            "Reservations left": self.reservations_left,
        }
        return [
            verdict("Minutes, with the rest", f"{(self.ended - self.began) / 60:.1f}"),
            verdict("Cores in use", spread(self.use or [0], "%")),
            *(verdict(name, f"{count:,}") for name, count in counts.items()),
            *(verdict(name, str(count), "0", not count) for name, count in faults.items()),
        ]

    def _stranded(self) -> list[Life]:
        unbound = self.record.pending
        return [e for e in self.record.lives.values() if e in unbound or waited(e, self.ended) > _STRANDED]

    def _refused(self, words: str) -> int:
        return sum(any(words in said for _, said in life.failures) for life in self.record.lives.values())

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
                yield [name, f"{len(seconds):,}", *figures]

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
        if len(self.router) < _FEWEST_SAMPLES:
            return []
        counts, fifth = self.reservations, len(self.reservations) // 5
        reserved = Trend("Reservations", "", _MORE_RESERVATIONS, counts[fifth : 2 * fifth], counts[-fifth:])
        return [
            *(("Controller", trend) for trend in trends(self.controller)),
            *(("Router", trend) for trend in (*trends(self.router), reserved) if trend.name != "Tasks"),
        ]
