"""Slows down handoffs with a scheduler that keeps refusing or ignoring them, so that they do not loop."""

from collections.abc import Container
from dataclasses import dataclass

from shuffler.runtime.timing import backoff, now

_FREE_FAILURES = 2
_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 600.0


@dataclass(slots=True)
class _Streak:
    failures: int = 0
    failed_at: float = 0.0
    next_try: float = 0.0


class Reluctance:
    """After a few failures in a row, a scheduler is asked about one node at a time, ever less often."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}

    def delay(self, scheduler: str) -> float:
        """How long until it may be asked again."""
        streak = self._streaks.get(scheduler)
        return max(streak.next_try - now(), 0) if streak else 0

    def asking(self, scheduler: str) -> None:
        if (streak := self._streaks.get(scheduler)) and streak.failures > _FREE_FAILURES:
            streak.next_try = now() + backoff(
                streak.failures - _FREE_FAILURES, _FIRST_BACKOFF, _LONGEST_BACKOFF
            )

    def failed(self, scheduler: str, asked_at: float) -> None:
        """Handoffs that were under way together fail as one."""
        streak = self._streaks.setdefault(scheduler, _Streak())
        if asked_at >= streak.failed_at:
            streak.failures, streak.failed_at = streak.failures + 1, now()
            self.asking(scheduler)

    def agreed(self, scheduler: str) -> bool:
        """True if that ends a streak."""
        return self._streaks.pop(scheduler, None) is not None

    def keep_only(self, schedulers: Container[str]) -> None:
        self._streaks = {name: streak for name, streak in self._streaks.items() if name in schedulers}
