"""Whether this replica may act. Every plan and every write asks first."""

from collections.abc import Callable

from shuffler.api.objects import Pause
from shuffler.kube.election import Election


class Mandate:
    """Holds the term and the pause that the present plans were made for.

    The election changes at any moment, and the plans follow a little later. In between, nothing is allowed.
    `problem` says why the cache cannot be trusted.
    """

    def __init__(self, election: Election, problem: Callable[[], str | None]) -> None:
        self._election = election
        self._problem = problem
        self.started = False  # Every kind has been listed once.
        self.term = 0  # 0 on a standby.
        self.pause: Pause | None = None

    def may_plan(self) -> bool:
        return self.term == self._election.term and self._election.leading and self._problem() is None

    def may_write(self) -> bool:
        return self.may_plan() and self.pause is self._election.pause

    def follow_term(self) -> bool:
        """True if it has changed."""
        before, self.term = self.term, self._election.term if self.started and self._election.leading else 0
        return self.term != before

    def follow_pause(self) -> bool:
        """True if it has changed."""
        before, self.pause = self.pause, self._election.pause
        return self.pause is not before
