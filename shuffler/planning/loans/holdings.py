"""Which member can use which nodes, as a plan goes on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Self

from shuffler.api.scheduling import Workload
from shuffler.planning.loans.snapshot import Member, NodeState
from shuffler.planning.node_sets import NodeSet, last


class Holdings:
    """A node that is claimed for a pod goes to no other member in the same plan."""

    def __init__(self, nodes: Sequence[NodeState], members: Mapping[str, Member]) -> None:
        self._members = members
        self._owned, self._homes, self._arriving = (defaultdict[str | None, NodeSet](int) for _ in range(3))
        self._classes = defaultdict[frozenset[str] | None, NodeSet](int)
        self._in_reach: dict[str, NodeSet] = {}
        self.brought_for = defaultdict[Workload, NodeSet](int)
        self._meant = {pod: number for number, each in enumerate(nodes) for pod in each.arriving_for}
        self.stuck = 0  # Those that may be out of reach for long.
        self.new = self.due = self._busy = self._kept = self._promised = self._troubled = 0
        for number, each in enumerate(nodes):
            if owner := members.get(each.owner or ""):
                self._add(1 << number, each, owner)
        self._claims = defaultdict[str, NodeSet](int)
        self._claimed = 0
        self._loans = Counter(each.owner for each in nodes if each.arriving_at)  # By lender.

    def _add(self, node: NodeSet, state: NodeState, owner: Member) -> None:
        self._owned[state.owner] |= node
        self._classes[state.takers] |= node
        if state.home:
            self._homes[state.home] |= node
        if state.arriving_at:
            self._arriving[state.arriving_at] |= node
            self._promised |= node
        for workload in state.brought_for:
            self.brought_for[workload] |= node
        home = self._members.get(state.home or "", owner)
        if stuck := state.busy or not (owner.active and home.active):
            self.stuck |= node
        if stuck or state.new or state.resting:
            self._kept |= node
        if state.busy:
            self._busy |= node
        if state.new:
            self.new |= node
        if state.troubled:
            self._troubled |= node
        if state.due:
            self.due |= node

    def fork(self) -> Self:
        """One whose further claims leave this one as it is."""
        other = copy(self)
        other._claims, other._loans = self._claims.copy(), self._loans.copy()
        return other

    def in_reach(self, member: str) -> NodeSet:
        """Its own nodes, and those of its group that it may own."""
        if member not in self._in_reach:
            of_group = sum(self._owned[name] for name in self._fellows(member))
            allowed = sum(
                nodes for takers, nodes in self._classes.items() if takers is None or member in takers
            )
            self._in_reach[member] = of_group & allowed | self._owned[member]
        return self._in_reach[member]

    def owned(self, member: str) -> NodeSet:
        return self._owned[member]

    def meant_for(self, pod: str) -> NodeSet:
        """The node that the last plan began to bring for it. Keeping to that keeps the plans alike."""
        return 1 << self._meant[pod] if pod in self._meant else 0

    def at_hand(self, member: str) -> NodeSet:
        """What it has or is getting, and so takes no further move."""
        has = self._owned[member] & ~self._promised | self._arriving[member]
        return has & ~(self._busy | self._claimed) | self._claims[member]

    def available(self, borrower: str) -> NodeSet:
        """What could be brought to it now."""
        return ~(self._kept | self._claimed | self.at_hand(borrower))

    def pick(self, borrower: str, among: NodeSet) -> int:
        """The available node that is best to borrow. One on its way to another member is the last resort."""
        among = among & ~self._promised or among
        among = among & ~self._troubled or among
        if own := among & (self._homes[borrower] | self._owned[borrower]):
            return last(own)
        lender = min(
            (name for name in self._fellows(borrower) if among & self._owned[name]), key=self._burden
        )
        self._loans[lender] += 1
        return last(among & self._owned[lender])

    def claim(self, member: str, number: int) -> None:
        self._claims[member] |= 1 << number
        self._claimed |= 1 << number

    def _fellows(self, member: str) -> list[str]:
        group = self._members[member].group
        return [name for name, each in self._members.items() if each.group == group]

    def _burden(self, lender: str) -> tuple[bool, int, int, str]:
        """Equal lenders take turns, since each may drain only so many nodes at once."""
        member = self._members[lender]
        return member.shunned, member.backlog, self._loans[lender], lender
