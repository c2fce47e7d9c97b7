"""The pods that have no node yet: those that the watch shows, and those just routed that it has yet to."""

from collections import Counter, deque
from collections.abc import Mapping, Set

from shuffler.admission.values import Key, Pod, Requests, Waiter
from shuffler.runtime.counting import add, add_within
from shuffler.runtime.timing import now

_EXPECTED_FOR = 10.0  # A pod that we have routed may still be refused, by a quota for one.
_MOST_EXPECTED = 4096


class Backlog:
    def __init__(self) -> None:
        # None holds zeros or empty counters.
        self._with_devices = Counter[str]()  # Pods, by scheduler name.
        self._by_name = Counter[str]()  # Pods that are not gated, by scheduler name.
        self._alike: dict[tuple[Requests, int], Counter[str]] = {}  # The same, by size and node selectors.
        self._by_key: dict[str, Counter[str]] = {}  # Pods, by scheduler name.
        self._by_resource: dict[str, Counter[str]] = {}  # What they request, by scheduler name.
        self._routed = deque[tuple[float, Waiter]]()  # Lately, and when. The oldest first.
        # Of each kind in `_routed`: how many are there, and how many of the last the watch has yet to show.
        self._kinds, self._unseen = Counter[Waiter](), Counter[Waiter]()

    def update_pod(self, old: Pod | None, new: Pod | None) -> None:
        before, after = old.waiter if old else None, new.waiter if new else None
        if before == after:
            return
        if before:
            self._count(before, -1)
        if after and not old and after in self._unseen:
            add(self._unseen, after, -1)  # It is counted already.
        elif after:
            self._count(after, 1)

    def expect(self, waiter: Waiter) -> None:
        self._routed.append((now(), waiter))
        add(self._kinds, waiter, 1)
        add(self._unseen, waiter, 1)
        self._count(waiter, 1)
        self._expire()

    def with_key(self, key: Key) -> Mapping[str, int]:
        """By scheduler name."""
        self._expire()
        return self._by_key.get(key.text, {})

    def with_devices(self) -> Mapping[str, int]:
        """By scheduler name."""
        self._expire()
        return self._with_devices

    def lengths(self) -> Mapping[str, int]:
        """By scheduler name."""
        self._expire()
        return self._by_name

    def alike(self, requests: Requests, selectors: int, scheduler_names: Set[str]) -> int:
        self._expire()
        return _total(self._alike.get((requests, selectors)), scheduler_names)

    def requested(self, resource: str, scheduler_names: Set[str]) -> int:
        """By the pods that may yet find room."""
        self._expire()
        return _total(self._by_resource.get(resource), scheduler_names)

    def _expire(self) -> None:
        too_old = now() - _EXPECTED_FOR
        while self._routed and (self._routed[0][0] < too_old or len(self._routed) > _MOST_EXPECTED):
            _, waiter = self._routed.popleft()
            add(self._kinds, waiter, -1)
            if self._unseen[waiter] > self._kinds[waiter]:
                add(self._unseen, waiter, -1)
                self._count(waiter, -1)

    def _count(self, waiter: Waiter, change: int) -> None:
        if waiter.with_devices:
            add(self._with_devices, waiter.scheduler_name, change)
        if waiter.key:
            add_within(self._by_key, waiter.key.text, waiter.scheduler_name, change)
        if waiter.requests:
            add(self._by_name, waiter.scheduler_name, change)
            add_within(self._alike, (waiter.requests, waiter.selectors), waiter.scheduler_name, change)
        for resource, amount in () if waiter.fits_nowhere else waiter.requests:
            add_within(self._by_resource, resource, waiter.scheduler_name, change * amount)


def _total(amounts: Counter[str] | None, scheduler_names: Set[str]) -> int:
    if not amounts:
        return 0
    return amounts.total() - sum(amounts[other] for other in amounts.keys() - scheduler_names)
