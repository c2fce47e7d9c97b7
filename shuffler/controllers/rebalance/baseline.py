"""Remembers which schedulers the last exact plan was for, and so knows when another is owed."""

from collections.abc import Mapping

from maintainer import SchedulerMaintainer, SchedulerState
from shuffler.api.objects import Scheduler, SchedulerSpec

_Terms = tuple[SchedulerSpec, bool]  # With whether it is being deleted.


class Membership:
    def __init__(self, maintainer: SchedulerMaintainer, schedulers: Mapping[str, Scheduler]) -> None:
        self._maintainer = maintainer
        self._states = maintainer.states
        self._schedulers = schedulers
        # A value of None: it had nodes, but was Unknown and left out of the plan, or has been Inactive since.
        self._members: dict[str, _Terms | None] = {}
        self._unheard: set[str] = set()  # Found Unknown and empty when the term began.
        self.known = False

    def take_as_found(self) -> None:
        """A new leader cannot know what has changed, and so corrects only drift past the tolerance."""
        self.known = True
        self._members = {name: self._terms(name) for name in self.unknown_owners() + self._taking_part()}
        self._unheard = {
            name for name in self._schedulers if self._states.get(name) is SchedulerState.UNKNOWN
        }
        self._unheard -= self._members.keys()

    def planned_exactly(self) -> None:
        self._members = dict.fromkeys(self.unknown_owners())
        self._members |= {name: self._terms(name) for name in self._taking_part()}
        self._unheard.clear()

    def note_departures(self) -> None:
        """If one of them returns before the exact plan, that is a change of its own."""
        self._members |= dict.fromkeys(self._departed())

    def admit_unheard(self) -> None:
        """A first beat shows that a scheduler was there all along, so only drift gets it nodes."""
        decided = {name for name in self._unheard if self._states.get(name) is not SchedulerState.UNKNOWN}
        self._unheard -= decided
        self._members |= {name: self._terms(name) for name in self._taking_part() if name in decided}

    def changes(self) -> list[str]:
        """Who has joined, left or changed, in words. A spell of Unknown is none of these."""
        if not self.known:
            return []
        changes = {name: self._maintainer.describe(name) for name in self._departed()}
        for name in self._taking_part():
            if name not in self._members:
                changes[name] = f"{name} joined"
            elif self._members[name] is None:
                changes[name] = f"{name} is back"
            elif self._members[name] != self._terms(name):
                draining = self._states[name] is SchedulerState.DRAINING
                changes[name] = self._maintainer.describe(name) if draining else f"{name} changed its spec"
        return [changes[name] for name in sorted(changes)]

    def unknown_owners(self) -> list[str]:
        owners = filter(None, self._maintainer.ledger.sizes)
        return [name for name in owners if self._states[name] is SchedulerState.UNKNOWN]

    def _departed(self) -> list[str]:
        inactive = SchedulerState.INACTIVE
        return [name for name in self._members if self._states.get(name, inactive) is inactive]

    def _taking_part(self) -> list[str]:
        taking_part = (SchedulerState.ACTIVE, SchedulerState.DRAINING)
        return [name for name, state in self._states.items() if state in taking_part]

    def _terms(self, name: str) -> _Terms | None:
        scheduler = self._schedulers.get(name)
        return (scheduler.spec, scheduler.deleting) if scheduler else None
