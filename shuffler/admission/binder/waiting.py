"""The pods that have no node yet: how their binds have fared, and what their schedulers have seen."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from shuffler.admission.binder.verdict import Result
from shuffler.admission.values import Pod

_TIME_TO_SEE = 2.0  # How far behind our watch a scheduler's may be.
_BEFORE_RETRY = 1.0  # A scheduler that is refused waits so long before it chooses again.
_LONGEST_BACKOFF = 30.0  # Refusals further apart than this had another outcome between them.


@dataclass(slots=True)
class _Refusals:
    first_at: float  # Of those in a row.
    last_at: float  # One that follows it too soon to be for a new try does not move it.
    earlier_at: float = -math.inf  # The one before.
    counts: Counter[Result] = field(default_factory=Counter)


class Waiting:
    def __init__(self) -> None:
        self._waits: dict[str, tuple[Pod, float]] = {}  # Each with the time of its first sight.
        self._refusals: dict[str, _Refusals] = {}  # Of pods in `_waits`.

    def get(self, name: str, uid: str) -> Pod | None:
        pod, _ = self._waits.get(name, (None, 0))
        return pod if pod and pod.uid == uid else None

    def __len__(self) -> int:
        return len(self._waits)

    def pods(self) -> Iterator[Pod]:
        """The oldest first."""
        return (pod for pod, _ in self._waits.values())

    def update(self, pod: Pod, time: float) -> None:
        _, since = self._waits.get(pod.name, (pod, time))
        self._waits[pod.name] = pod, since

    def remove(self, name: str) -> None:
        self._waits.pop(name, None)
        self._refusals.pop(name, None)

    def refuse(self, pod: Pod, result: Result, time: float) -> None:
        if self.get(pod.name, pod.uid):
            refusals = self._refusals.setdefault(pod.name, _Refusals(time, -math.inf))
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
        created = self._waits[pod.name][1] - _TIME_TO_SEE
        if refusals := self._refusals.get(pod.name):
            heard = refusals.last_at if time >= refusals.last_at + _BEFORE_RETRY else refusals.earlier_at
            return max(created, heard + _BEFORE_RETRY - _TIME_TO_SEE)
        return created
