"""Judges each scheduler's state from the heartbeats that it is told about.

A beat counts when the heartbeat's value is seen to change, and is timed by `now`, the caller's monotonic
clock. A scheduler's own clock matters only for the first guess, before any change has been seen.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct

from maintainer.flapping import Flapping
from maintainer.ledger import Cell
from maintainer.states import SchedulerReport, SchedulerState, state_by_age


class Transition(Struct, frozen=True):
    scheduler: str
    before: SchedulerState | None  # None: it was not known.
    after: SchedulerState
    cause: str


class _Record(Struct):
    silent_since: float  # The timeout runs from here. Moved up for as long as silence does not count.
    report: SchedulerReport | None = None  # None: nodes name this owner, but no Scheduler does.
    heartbeat: datetime | None = None  # The last value seen. It outlasts a released Lease.
    heard: bool = False  # The present source has been read once, so a new value is a change.
    beat_at: float = -math.inf
    gaps: tuple[float, float] = (0.0, 0.0)  # Between its last three beats, by its own clock.
    expired: bool = False  # Stays set until the next beat.
    retired: bool = False  # It expired by being deleted while it was well.
    lost_nodes: bool = False  # Since it expired.
    waiting_since: float | None = None  # It has beaten since then, and is Unknown only for having flapped.
    in_outage: bool = False  # It fell silent or was deleted in a common outage, and has not beaten since.


class SchedulerMaintainer:
    """The state of every scheduler, and the owner of every node.

    Nothing expires by itself: `overdue` lists who has been silent for the timeout, and the caller
    confirms that with a direct read before it calls `expire`.
    """

    def __init__(self, timeout: float = 120.0, *, require_heartbeat: bool = False) -> None:
        self._owners: dict[str, str | None] = {}
        self._sizes = Counter[str | None]()  # Holds no zeros.
        self.owners: Mapping[str, str | None] = self._owners
        self.sizes: Mapping[str | None, int] = self._sizes
        self._timeout = timeout
        self._require_heartbeat = require_heartbeat
        self._records: dict[str, _Record] = {}
        self._states: dict[str, SchedulerState] = {}  # Has the same keys as `_records`.
        # Of every Scheduler, of those just deleted, and of every other name that owns a node.
        self.states: Mapping[str, SchedulerState] = self._states
        self._transitions: list[Transition] = []
        self._hearing = True
        self._flapping = Flapping(timeout)

    @property
    def recovering(self) -> bool:
        """Some owners have neither come back from a common outage nor been given up."""
        return any(
            record.in_outage
            and self._states[name] is SchedulerState.UNKNOWN
            and name in self._sizes
            and (record.report is None or record.report.audible)
            for name, record in self._records.items()
        )

    def observe_scheduler(self, name: str, report: SchedulerReport, now: float, wall_time: datetime) -> None:
        self.advance(now)
        record = self._records.get(name)
        if record is None or record.report is None:
            record = self._records[name] = _Record(now, in_outage=record is not None and record.in_outage)
        elif record.report.lease != report.lease:
            record.heard, record.heartbeat = False, None
        record.report = report
        if self._always_beats(record):
            record.expired = record.in_outage = False
        if report.audible:
            self._hear(record, report, now, wall_time)
        self.advance(now)

    def _hear(self, record: _Record, report: SchedulerReport, now: float, wall_time: datetime) -> None:
        if report.heartbeat not in (None, record.heartbeat):
            plain = SchedulerReport(report.heartbeat)
            if record.heard or state_by_age(plain, wall_time, self._timeout) is SchedulerState.ACTIVE:
                record.beat_at = now
                record.expired = record.in_outage = False
            if record.heard and record.heartbeat and report.heartbeat:
                record.gaps = record.gaps[1], (report.heartbeat - record.heartbeat).total_seconds()
            # A value that may be an old beat proves no life, but the silence is no older than this either.
            record.heartbeat, record.silent_since = report.heartbeat, now
        record.heard = True

    def delete_scheduler(self, name: str, now: float) -> None:
        """Deleting a scheduler that is well retires it, unless all go together.

        One that was silent anyway keeps its timeout.
        """
        self.advance(now)
        if record := self._records.get(name):
            record.retired = self._available(name) or self._states[name] is SchedulerState.DRAINING
            record.expired |= record.retired
            record.report, record.beat_at = None, now if record.expired else -math.inf
            record.waiting_since = None
            if not any(self._available(other) for other in self._records if other != name):
                self._undo_retirements(now)
            self.advance(now)

    def _undo_retirements(self, now: float) -> None:
        """Nobody is left. Unless just one has gone, that is a common outage, and each keeps its nodes."""
        retired = [each for each in self._records.values() if each.retired and self._beating(each, now)]
        silent = sum(
            state is SchedulerState.UNKNOWN and not self._records[name].expired
            for name, state in self._states.items()
        )
        if len(retired) + silent > 1:
            for record in retired:
                record.expired = record.retired = False
                record.in_outage, record.beat_at, record.silent_since = True, -math.inf, now

    def admit_needed(self, cells: Iterable[Cell], now: float) -> None:
        """End the wait of a scheduler that has flapped, if nodes would otherwise have no live owner.

        This is a pass over the ledger's cells, so call it when their classes are current.
        """
        waiting = [name for name, record in self._records.items() if record.waiting_since is not None]
        if not waiting:
            return
        active = [name for name, state in self._states.items() if state is SchedulerState.ACTIVE]
        for node_class, destination in cells:
            orphaned = destination is None or self._states.get(destination) is SchedulerState.INACTIVE
            if orphaned and not any(map(node_class.allows, active)):
                for name in filter(node_class.allows, waiting):
                    self._flapping.admit(name)
        self.advance(now)

    def set_owner(self, node: str, owner: str | None, now: float) -> None:
        if (previous := self._owners.get(node)) == owner and node in self._owners:
            return
        self._uncount(node)
        self._owners[node] = owner
        self._sizes[owner] += 1
        if owner is not None and owner not in self._records:
            self._records[owner] = _Record(silent_since=now)
            self._set_state(owner, SchedulerState.UNKNOWN)
        if previous is not None:
            record = self._records[previous]
            if record.expired and not record.lost_nodes:
                record.lost_nodes = True
                self._flapping.lost_nodes(previous, now)
        self._forget_if_unused(previous, now)

    def delete_node(self, node: str, now: float) -> None:
        self._uncount(node)
        self._forget_if_unused(self._owners.pop(node, None), now)

    def _uncount(self, node: str) -> None:
        if node in self._owners:
            self._sizes[owner := self._owners[node]] -= 1
            if not self._sizes[owner]:
                del self._sizes[owner]

    def expect_list(self, lease: str | None) -> None:
        """This Lease, or with None every status, is to be read afresh. A new value may be an old beat."""
        for record in self._records.values():
            if record.report and record.report.lease == lease:
                record.heard = False

    def set_hearing(self, hearing: bool, now: float) -> None:
        """Silence does not count while heartbeats cannot be heard. Afterwards each timeout starts afresh."""
        self.advance(now)
        self._hearing = hearing
        self.advance(now)

    def restart_timeouts(self, now: float) -> None:
        """The API server was out of reach just now, so the schedulers may not have been able to beat."""
        hearing = self._hearing
        self.set_hearing(False, now)
        self.set_hearing(hearing, now)

    def advance(self, now: float) -> None:
        """Bring the states up to `now`."""
        self._flapping.forget_old(now)
        for name, record in self._records.items():
            if self._always_beats(record):
                record.beat_at = record.silent_since = now
            record.lost_nodes &= record.expired
            self._set_state(name, self._damp(name, self._judge(record, now), now))
        counting = self._silence_counts()
        for name, record in list(self._records.items()):
            if not counting or (record.report and not record.report.audible):
                record.silent_since = now
            if not counting and record.beat_at > -math.inf and not self._beating(record, now):
                record.in_outage = True
            if record.report is None:
                self._forget_if_unused(name, now)

    def overdue(self, now: float) -> list[str]:
        self.advance(now)
        return [
            name
            for name, record in self._records.items()
            if not record.expired and now >= record.silent_since + self._timeout
        ]

    def expire(self, name: str, now: float) -> None:
        """Call a scheduler Inactive, if it is still overdue."""
        if name in self.overdue(now):
            self._records[name].expired = True
            self.advance(now)

    def next_deadline(self, now: float) -> float:
        """When `overdue` should be called next, if nothing is observed before."""
        deadlines, counting = [math.inf], self._silence_counts()
        for name, record in self._records.items():
            if record.waiting_since is not None:
                deadlines.append(record.waiting_since + self._flapping.stay(name))
            if not record.expired and not self._always_beats(record):
                if self._beating(record, now):
                    deadlines.append(record.beat_at + self._timeout / 2)
                elif counting:
                    deadlines.append(record.silent_since + self._timeout)
        return min(deadlines)

    def take_transitions(self) -> list[Transition]:
        """The changes of state since the last call."""
        transitions, self._transitions = self._transitions, []
        return transitions

    def heartbeat_age(self, name: str, now: float) -> float | None:
        """None if it is bare, or has not been seen to beat."""
        record = self._records[name]
        beats = record.report and not self._always_beats(record) and record.beat_at > -math.inf
        return now - record.beat_at if beats else None

    def slow_beat(self, name: str) -> float | None:
        """The time between its beats, if that is too long for it to stay Active. One gap is an outage."""
        interval = min(self._records[name].gaps)
        return interval if interval >= self._timeout / 2 else None

    def describe(self, name: str) -> str:
        """A scheduler's state and the reason for it, in words."""
        record = self._records.get(name)
        if record is None:
            return f"{name} is gone"
        state, report = self._states[name], record.report
        if report is None:
            detail = "there is no Scheduler of that name" + " after a common outage" * record.in_outage
        elif state in (SchedulerState.ACTIVE, SchedulerState.DRAINING):
            return f"{name} is {state}"
        elif report.problem and not record.expired:
            detail = f"its spec is invalid: {report.problem}"
        elif not report.audible:
            detail = f"its Lease {report.lease} has not been read"
        elif record.waiting_since is not None:
            detail = "although it beats"
        else:
            detail = f"last beat {record.heartbeat:%H:%M:%S}" if record.heartbeat else "no beat seen"
        if report and not record.expired and (stay := self._flapping.stay(name)):
            detail += f"; it keeps coming and going, and must stay for {stay:g}s before it gets nodes again"
        return f"{name} is {state}, {detail}"

    def _judge(self, record: _Record, now: float) -> SchedulerState:
        if record.expired:
            return SchedulerState.INACTIVE
        if record.report is None or not self._beating(record, now):
            return SchedulerState.UNKNOWN
        return record.report.state_while_beating

    def _damp(self, name: str, state: SchedulerState, now: float) -> SchedulerState:
        """A name that has flapped is Unknown, and not Active, until it has stayed."""
        record, stay = self._records[name], self._flapping.stay(name)
        since = now if record.waiting_since is None else record.waiting_since
        record.waiting_since = None
        if state is not SchedulerState.ACTIVE or not stay:
            return state
        self._flapping.remember(name, now)
        if now >= since + stay:
            self._flapping.admit(name)
            return state
        record.waiting_since = since
        return SchedulerState.UNKNOWN

    def _available(self, name: str) -> bool:
        """It takes nodes, or would if nobody else could."""
        return self._states[name] is SchedulerState.ACTIVE or self._records[name].waiting_since is not None

    def _beating(self, record: _Record, now: float) -> bool:
        return now < record.beat_at + self._timeout / 2

    def _always_beats(self, record: _Record) -> bool:
        return record.report is not None and record.report.bare and not self._require_heartbeat

    def _silence_counts(self) -> bool:
        """With nobody Active the outage is a common one, and the first one back must not inherit it all."""
        return self._hearing and any(map(self._available, self._records))

    def _set_state(self, name: str, state: SchedulerState) -> None:
        before = self._states.get(name)
        if state is not before:
            self._states[name] = state
            self._transitions.append(Transition(name, before, state, self.describe(name)))

    def _forget_if_unused(self, name: str | None, now: float) -> None:
        if name is None or name in self._sizes:
            return
        record = self._records[name]
        # One that was just retired is remembered for a while, since a move to it may yet land.
        if record.report is None and not (record.expired and self._beating(record, now)):
            del self._records[name], self._states[name]
