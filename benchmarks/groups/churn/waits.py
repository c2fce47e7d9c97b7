"""Which pods waited while their member was away."""

from dataclasses import dataclass

from testbed.judging.record import NEVER, Life

KIND = "kind"  # A label on each pod.


def waited(life: Life, now: float) -> float:
    """Its age, if it is still unbound. A pod can be evicted before its bind is stored."""
    return min(life.bound, life.gone, now) - life.created


@dataclass
class Absence:
    """A time in which a member was not at work under its own name."""

    member: str
    since: float
    until: float = NEVER

    def touches(self, life: Life) -> bool:
        overlaps = self.since < life.bound and life.created < self.until
        return life.pod.spec.scheduler_name == self.member and overlaps
