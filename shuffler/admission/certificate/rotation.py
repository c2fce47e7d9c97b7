"""When a new authority may be served, and when trust in the others may end. It does no I/O.

An authority is first added to every caBundle, then served, and at last left there alone. Each replica
times these steps from what it has seen itself, so they need no leader and no common clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shuffler.admission.certificate.trust import Bundle
from shuffler.runtime.timing import NEVER

MOST_TRUSTED = 16  # Bounds a caBundle while something empties the Secret again and again.


@dataclass(frozen=True)
class Periods:
    settle: float = 3.0  # For every API server to see a new caBundle.
    resync: float = 30.0  # Between reads, in case a watch has stalled.
    overlap: float = 300.0  # For every replica to stop serving the old. It must be several times the others.


class Rotation:
    def __init__(self, periods: Periods) -> None:
        self._periods = periods
        self._newest: bytes | None = None
        self._bundles: Sequence[Bundle] = ()
        self._since = NEVER  # From then on the bundles have trusted the newest, and have not changed.
        self._time = 0.0

    def observe(self, newest: bytes | None, bundles: Sequence[Bundle], time: float) -> None:
        """`newest` is the authority in the Secret, if there is one that can be read."""
        if not (newest and bundles and all(newest in bundle for bundle in bundles)):
            self._since = NEVER
        elif self._since == NEVER or (newest, bundles) != (self._newest, self._bundles):
            self._since = time
        self._newest, self._bundles, self._time = newest, bundles, time

    def lose_touch(self) -> None:
        """The other replicas may be cut off too, so the time that has passed does not count."""
        self._since = NEVER

    @property
    def may_serve_newest(self) -> bool:
        return self._time >= self._since + self._periods.settle

    @property
    def next_look(self) -> float:
        steps = self._since + self._periods.settle, self._since + self._periods.overlap
        return min([self._time + self._periods.resync, *(step for step in steps if step > self._time)])

    def wanted(self, bundle: Bundle, served: bytes | None) -> Bundle:
        """What `bundle` should be, for a replica that serves a leaf of that authority."""
        needed = [each for each in (served, self._newest) if each]
        whole = dict.fromkeys([*bundle, *needed])
        overlapping = self._time < self._since + self._periods.overlap
        spared = list(whole)[-MOST_TRUSTED:] if overlapping else []
        return tuple(each for each in whole if each in needed or each in spared)
