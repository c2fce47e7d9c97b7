"""The parts of `ClusterState` that one controller writes and the others read, as an object's status."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from shuffler.plugins.framework import Decision
from shuffler.runtime.cache import Cache


class Eligibility:
    """What the plugins have decided, for one policy and one set of schedulers."""

    def __init__(self) -> None:
        self.ready = False  # The ledger's classes are those of the present policy and schedulers.
        self.catching_up = False  # A plugin that had failed is back, and is not through the frozen nodes.
        self.frozen_nodes: set[str] = set()  # Nobody may take them: a plugin has failed or is too slow.
        self.fingerprints: dict[str, Hashable] = {}  # Each node's, when it was last asked about.
        self.shared = Cache[Hashable, Decision](32 * 2**20)  # By fingerprint, if nodes can share a decision.
        self.recent = Cache[Hashable, Decision](8 * 2**20)  # Kept for their traces alone.

    @property
    def frozen(self) -> int:
        return len(self.frozen_nodes)

    def decision(self, name: str) -> Decision | None:
        """The last one about a node, if it is still at hand."""
        fingerprint = self.fingerprints.get(name)
        return self.shared.get(fingerprint) or self.recent.get(fingerprint)


@dataclass(slots=True)
class RebalanceStatus:
    stale: bool = True  # An invalidating change has yet to be reviewed.
    replanning: bool = False  # The pending moves are being replaced.
    scheduler_changes: list[str] = field(default_factory=list)  # Since the last exact plan, in words.
    cause: str | None = None  # Of an exact plan that is due.
    partial_cause: str | None = None  # Of one that had to leave out frozen nodes, and will be made again.
    totals: Counter[str] = field(default_factory=Counter)  # The last review's targets, and placements since.
    # Empty unless a review is overdue. Then the nodes of these owners, and those in a handoff, go on without.
    exempt: frozenset[str | None] = frozenset()

    @property
    def moves_valid(self) -> bool:
        """The pending moves may be written, and single nodes placed."""
        return not (self.stale or self.replanning)

    @property
    def settled(self) -> bool:
        """No plan is being made, or waits to be."""
        return not (self.replanning or self.cause or self.scheduler_changes)
