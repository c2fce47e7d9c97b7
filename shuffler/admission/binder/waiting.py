"""The pods that have no node yet: the room that is held for them, and how their binds have fared."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from shuffler.api.binding import Pod, Result
from shuffler.api.scheduling import ClaimSummary

# kube-scheduler waits this long for a volume. It also ends the holds of a scheduler that has died.
LONGEST_HOLD = 600.0
_HOLD_AFTER_VOLUME = 15.0  # The scheduler looks every second whether the volume is there, and then binds.
_TIME_TO_SEE = 2.0  # How far behind our watch a scheduler's may be.
_BEFORE_RETRY = 1.0  # A scheduler that is refused waits so long before it chooses again.
_LONGEST_BACKOFF = 30.0  # Refusals further apart than this had another outcome between them.


@dataclass(slots=True)
class Refusals:
    first_at: float  # Of those in a row.
    last_at: float  # One that follows it too soon to be for a new try does not move it.
    earlier_at: float = -math.inf  # The one before.
    counts: Counter[Result] = field(default_factory=Counter)


@dataclass(slots=True)
class _Wait:
    pod: Pod
    since: float
    nominated_at: float = -math.inf


class Waiting:
    def __init__(self) -> None:
        self._waits: dict[str, _Wait] = {}
        self._refusals: dict[str, Refusals] = {}  # Of pods in `_waits`.
        # These hold no empty dicts.
        self._nominated: dict[str, dict[str, float]] = {}  # By node, then by pod: when the hold lapses.
        self._selected: dict[str, dict[str, float]] = {}  # The same by claim, for volumes being made.
        self._users: dict[str, dict[str, float]] = {}  # Pods, by claim.

    def get(self, name: str, uid: str) -> Pod | None:
        wait = self._waits.get(name)
        return wait.pod if wait and wait.pod.uid == uid else None

    def update(self, pod: Pod, time: float) -> None:
        wait = self._waits.get(pod.name) or _Wait(pod, time, time)
        if wait.pod.nominated_node != pod.nominated_node:
            _put(self._nominated, wait.pod.nominated_node, pod.name, None)
            wait.nominated_at = time
        wait.pod, self._waits[pod.name] = pod, wait
        self._link(pod, wait.nominated_at + LONGEST_HOLD)

    def remove(self, name: str) -> None:
        if wait := self._waits.pop(name, None):
            self._refusals.pop(name, None)
            self._link(wait.pod, None)

    def update_claim(self, old: ClaimSummary | None, new: ClaimSummary | None, time: float) -> None:
        if old and new and (old.selected_node, old.bound) == (new.selected_node, new.bound):
            return
        if old:
            _put(self._selected, old.selected_node, old.name, None)
        if new and not new.bound:
            _put(self._selected, new.selected_node, new.name, time + LONGEST_HOLD)
        elif new and old and not old.bound:
            _put(self._selected, new.selected_node, new.name, time + _HOLD_AFTER_VOLUME)

    def holders(self, node: str, time: float) -> list[Pod]:
        """The pods that are nominated for the node, or are having a volume made for it."""
        if node not in self._nominated and node not in self._selected:
            return []
        names = [*_in_force(self._nominated, node, time)]
        names += (
            pod for claim in _in_force(self._selected, node, time) for pod in self._users.get(claim, ())
        )
        return [self._waits[name].pod for name in dict.fromkeys(names)]

    def refuse(self, pod: Pod, result: Result, time: float) -> None:
        if self.get(pod.name, pod.uid):
            refusals = self._refusals.setdefault(pod.name, Refusals(time, time))
            if time > refusals.last_at + _LONGEST_BACKOFF:
                refusals.first_at = time
            if time >= refusals.last_at + _BEFORE_RETRY:
                refusals.earlier_at, refusals.last_at = refusals.last_at, time
            refusals.counts[result] += 1

    def times_refused(self, pod: Pod, result: Result) -> int:
        refusals = self._refusals.get(pod.name)
        return refusals.counts[result] if refusals else 0

    def retried_after(self, pod: Pod, result: Result) -> float:
        """If that rule has refused it: a time that lies before the scheduler's next try."""
        refusals = self._refusals.get(pod.name)
        return refusals.last_at + _BEFORE_RETRY if refusals and refusals.counts[result] else -math.inf

    def longest_refused(self, time: float) -> tuple[float, str]:
        """For how long one pod has been refused at every try, and its name."""
        running = ((r, name) for name, r in self._refusals.items() if time <= r.last_at + _LONGEST_BACKOFF)
        return max(((each.last_at - each.first_at, name) for each, name in running), default=(0.0, ""))

    def seen_until(self, pod: Pod, time: float) -> float:
        """The pod's scheduler chose its node knowing every bind that our watch had shown by this time.

        A scheduler learns of pods in order, so it knows those that were bound before this one was created.
        After a refusal it chooses anew. Any other attempt may have begun however long ago.
        A bind that comes right after a refusal is no new attempt: a standby repeats one whose answer it lost.
        """
        if not self.get(pod.name, pod.uid):
            return time - _TIME_TO_SEE  # It is newer than all that our watch has shown.
        created = self._waits[pod.name].since - _TIME_TO_SEE
        if refusals := self._refusals.get(pod.name):
            heard = refusals.last_at if time >= refusals.last_at + _BEFORE_RETRY else refusals.earlier_at
            return max(created, heard + _BEFORE_RETRY - _TIME_TO_SEE)
        return created

    def _link(self, pod: Pod, until: float | None) -> None:
        _put(self._nominated, pod.nominated_node, pod.name, until)
        for claim in pod.claims:
            _put(self._users, claim, pod.name, until)


def _put(table: dict[str, dict[str, float]], key: str, name: str, until: float | None) -> None:
    """None takes the name out."""
    if key and until is not None:
        table.setdefault(key, {})[name] = until
    elif names := table.get(key):
        names.pop(name, None)
        if not names:
            del table[key]


def _in_force(table: dict[str, dict[str, float]], node: str, time: float) -> Iterator[str]:
    return (name for name, until in table.get(node, {}).items() if time < until)
