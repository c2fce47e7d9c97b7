"""Slows down handoffs with a scheduler that keeps refusing or ignoring them, so that they do not loop."""

from dataclasses import dataclass

from shuffler.cache.state import ClusterState
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now


@dataclass(slots=True)
class _Streak:
    failures: int = 0
    failed_at: float = 0.0
    next_try: float = 0.0


class SchedulerBackoff:
    """After a few failures in a row, a scheduler is asked about one node at a time, ever less often."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._streaks: dict[str, _Streak] = {}

    def next_try(self, scheduler: str) -> float:
        return self._streaks.get(scheduler, _Streak()).next_try

    def asking(self, scheduler: str) -> None:
        if streak := self._streaks.get(scheduler):
            streak.next_try = now() + self._state.environment.backoff(Failure.SCHEDULER, streak.failures)

    def failed(self, scheduler: str, asked_at: float) -> None:
        """Handoffs that were under way together fail as one."""
        self._streaks = {name: each for name, each in self._streaks.items() if name in self._state.schedulers}
        streak = self._streaks.setdefault(scheduler, _Streak())
        if asked_at >= streak.failed_at:
            streak.failures, streak.failed_at = streak.failures + 1, now()
            self.asking(scheduler)

    def agreed(self, scheduler: str) -> bool:
        """True if that ends a streak."""
        return self._streaks.pop(scheduler, None) is not None
