"""One scheduler's unbound pods from read to read, and what they mean for a drain. No I/O and no clock.

kube-scheduler picks nodes far faster than it binds, so its binds can outlast any fixed delay. The pods that
it might have put on a node are among those that were unbound once it had seen the node's label go. The
unschedulable mark alone clears none of them: a retried pod keeps it while it waits to be bound.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from shuffler.api.handoff import Outcome
from shuffler.partitions.handoff.heading import Doubt, Heading
from shuffler.runtime.timing import NEVER

LONGEST_PERMIT = 15 * 60.0  # kube-scheduler marks a pod that has waited this long at Permit.


@dataclass(slots=True)
class Progress:
    """Of one node's drain, which waits for the pods that had been seen by `noted_at`."""

    noted_at: float = NEVER
    changed_at: float = NEVER  # When one of those was last seen to change or go.


class UnboundPods:
    """A drain waits for the oldest pods, so a few minima answer for any number of nodes."""

    def __init__(self, quiet: float, patience: float) -> None:
        self._quiet, self._patience = quiet, patience
        # By UID, with when it was first seen. Oldest first.
        self._pods: dict[str, tuple[float, Heading]] = {}
        self._asked_at = self._read_at = 0.0
        # When the oldest pod of each sort was first seen.
        self._oldest_changed = self._oldest_overdue = self._oldest_in_doubt = NEVER
        self.in_doubt: Heading | None = None  # The oldest that may be headed for any node.
        self.awaited: dict[str, str] = {}  # By node, a pod that is seen to be headed for it.

    def update(self, headings: Mapping[str, Heading], asked_at: float, read_at: float) -> None:
        """`headings` is by UID, and shows some moment between the two times."""
        before, self._asked_at, self._read_at = self._pods, asked_at, read_at
        changed = (seen for uid, (seen, heading) in before.items() if headings.get(uid) != heading)
        self._oldest_changed = next(changed, NEVER)
        self._pods = {uid: (seen, headings[uid]) for uid, (seen, _) in before.items() if uid in headings}
        self._pods |= {uid: (read_at, heading) for uid, heading in headings.items() if uid not in before}
        self.awaited = {node: heading.pod for heading in headings.values() for node in heading.nodes}

        self._oldest_overdue, self._oldest_in_doubt, self.in_doubt = NEVER, NEVER, None
        for seen, heading in self._pods.values():
            if heading.doubt is Doubt.UNMARKED and asked_at >= seen + LONGEST_PERMIT:
                self._oldest_overdue = min(self._oldest_overdue, seen)
            elif heading.doubt and not self.in_doubt:
                self._oldest_in_doubt, self.in_doubt = seen, heading

    def judge(self, node: str, since: float, progress: Progress) -> Outcome | None:
        """Call after each update, for a node whose label went at `since`. None: the drain goes on."""
        if node in self.awaited:
            return Outcome.HELD
        if self._asked_at < since + self._quiet:
            return None  # The scheduler may not have seen the label go.
        if not self._pods and progress.noted_at == NEVER:
            return Outcome.COMMITTED
        if progress.noted_at == NEVER:
            progress.noted_at = progress.changed_at = self._read_at
        elif self._oldest_changed <= progress.noted_at:
            progress.changed_at = self._read_at

        still_for = self._asked_at - progress.changed_at
        if self._oldest_in_doubt <= progress.noted_at:
            return Outcome.TIMEOUT if still_for >= self._patience else None
        if still_for < self._quiet:  # Also after the last bind, which the new owner has yet to see.
            return None
        return Outcome.FORCED if self._oldest_overdue <= progress.noted_at else Outcome.COMMITTED

    def trim(self) -> bool:
        """Between drains only the age of unmarked pods matters. False if there is none to remember."""
        self._pods = {uid: pod for uid, pod in self._pods.items() if pod[1].doubt is Doubt.UNMARKED}
        self.awaited = {}
        return bool(self._pods)
