"""One bind under judgement, and which pods are its rivals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.placements import Placement
from shuffler.admission.values import NO_TERMS, Needs, Node, Pod, Terms


@dataclass(frozen=True, slots=True)
class Attempt:
    ledger: Ledger
    pod: Pod
    needs: Needs  # The pod's.
    node: Node
    caller: str
    time: float
    caller_is_a_pod: bool = False  # Its token names one, so no other scheduler is the same caller.

    @property
    def terms(self) -> Terms:
        return self.pod.terms or NO_TERMS

    def is_rival(self, other: Pod) -> bool:
        """Whether another process placed it. Two may share an account or a name, and one have many names."""
        if other.uid == self.pod.uid or not other.needs:
            return False
        callers = {each.caller for each in self.ledger.placements.of_pod(other.uid) if each.caller}
        if callers - {self.caller}:
            return True
        return other.needs.scheduler != self.needs.scheduler and not (callers and self.caller_is_a_pod)

    def unseen(self, placements: Iterable[Placement]) -> Iterator[Placement]:
        """The rivals among them that the scheduler may not have known when it chose the node."""
        seen_until = self.ledger.waiting.seen_until(self.pod, self.time)
        return (each for each in placements if each.seen_at > seen_until and self.is_rival(each.pod))

    def neighbours(self) -> list[Pod]:
        """The other pods that are on the node or on their way there, the latest first."""
        return [each for each in self.ledger.occupants(self.node.name) if each.uid != self.pod.uid][::-1]


def named(pod: Pod) -> str:
    return f"pod {pod.name} of {pod.needs.scheduler}" if pod.needs else f"pod {pod.name}"
