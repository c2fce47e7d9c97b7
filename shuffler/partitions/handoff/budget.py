"""`--max-unavailable`: how much of each partition may be Releasing at once.

A percentage is of the size that the partition had when its nodes began to leave. If it were of the present
size, each batch would be smaller than the last, and the final twenty nodes would go one by one. That size is
forgotten once no node has left for a while, so that a move which is stuck cannot enlarge a later drain.
"""

from collections import Counter

from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import MoveChanged, Moved
from shuffler.partitions.moves import Moves
from shuffler.runtime.retry import Wait, Waitlist
from shuffler.runtime.timing import NEVER, Wakeup, now

_TICK = 1.0  # Partitions change size, and a node that was woken may not take its slot after all.


class Budget:
    """A node has a slot from just before the write that makes it Releasing, until it shows otherwise."""

    def __init__(self, state: ClusterState, moves: Moves, waitlist: Waitlist) -> None:
        self._moves = moves
        self._state = state
        self._waitlist = waitlist
        self._slots: dict[str, tuple[Node, float]] = {}  # The node as it was when it took one, and the time.
        self._used = Counter[str | None]()  # By owner.
        self._wanted: dict[str | None, None] = {}  # The owners for whose slots nodes wait.
        self._earlier_sizes: dict[str | None, tuple[int, float]] = {}  # By owner, and until when it counts.
        self._wakeup = Wakeup()
        state.changes.subscribe(self._follow, MoveChanged)
        state.changes.subscribe(self._remember_size, Moved)

    def allows(self, node: Node) -> bool:
        return node.owner is None or node.name in self._slots or self._spare(node.owner) > 0

    def wait(self, node: Node) -> Wait:
        self._wanted[node.owner] = None
        self._wakeup.set()
        return Wait(_slot_of(node.owner))

    def take(self, node: Node) -> bool:
        """False if the node has a slot already."""
        if slot := self._slots.get(node.name):
            self._used[slot[0].owner] -= 1
        self._slots[node.name] = node, now()
        self._used[node.owner] += 1
        return not slot

    def give_back(self, name: str) -> None:
        """Unless the node has turned out to be Releasing after all."""
        if name in self._slots and not self._moves[name].releasing:
            self._used -= Counter([self._slots.pop(name)[0].owner])
            self._wakeup.set()

    async def run(self) -> None:
        while True:
            await self._wakeup.wait(now() + _TICK if self._wanted else NEVER)
            overdue = now() - self._state.settings.watch_timeout
            for name, (_, taken_at) in list(self._slots.items()):
                if taken_at < overdue and name not in self._moves.ledger.moves:
                    self.give_back(name)  # Its write got no answer, and no watch has shown it by now.
            for owner in list(self._wanted):
                self._waitlist.wake(_slot_of(owner), max(self._spare(owner), 0))
                if not self._waitlist.waiting(_slot_of(owner), 1):
                    del self._wanted[owner]

    def _spare(self, owner: str | None) -> int:
        size = max(self._moves.ledger.sizes.get(owner, 0), self._earlier_size(owner))
        return max(self._state.settings.max_unavailable.of(size), 1) - self._used[owner]

    def _earlier_size(self, owner: str | None) -> int:
        size, until = self._earlier_sizes.get(owner, (0, 0.0))
        return size if now() < until else 0

    def _remember_size(self, change: Moved) -> None:
        owner, settings = change.before.owner, self._state.settings
        if owner is None:
            return
        if owner not in self._earlier_sizes:
            self._earlier_sizes = {
                name: kept for name, kept in self._earlier_sizes.items() if now() < kept[1]
            }
        size = max(self._moves.ledger.sizes.get(owner, 0) + 1, self._earlier_size(owner))
        self._earlier_sizes[owner] = size, now() + 2 * (settings.drain_delay + settings.handoff_timeout)

    def _follow(self, change: MoveChanged) -> None:
        """A write is conditional, so it cannot land any more once the node shows another version."""
        node, slot = self._state.machines.primary(change.name), self._slots.get(change.name)
        if node and keys.HANDOFF in node.annotations and self._moves[node.name].releasing:
            self.take(node)
        elif slot and (node is None or node.version != slot[0].version):
            self.give_back(change.name)


def _slot_of(owner: str | None) -> str:
    return f"a slot of {owner}"
