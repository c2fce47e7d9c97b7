"""Campaigns for the leader Lease, and puts the term and the pause that it finds there into the state."""

from shuffler.cache.changes import Synced
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.election import Election
from shuffler.runtime.logs import Log

log = Log(__name__)


class LeadershipController:
    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self.election = Election(client, state.settings, self._follow, state.clock, state.environment)
        state.identity = self.election.identity
        state.changes.subscribe(self._follow, Synced)

    async def run(self) -> None:
        try:
            await self.election.run()
        finally:
            self._state.leading_until = self.election.leading_until

    def _follow(self, *_: Synced) -> None:
        state, election = self._state, self.election
        state.leading_until = election.leading_until
        term = election.term if state.synced and election.leading else 0
        if term != state.term:
            if state.term:
                log.warning("No longer the leader")
            if term:
                log.info("Leading", nodes=len(state.ledger), dry_run=state.settings.dry_run)
            state.set_term(term)
        state.set_lease(election.lease)
        if election.pause is not state.pause:
            fields = {"by": note.by, "reason": note.reason} if (note := state.pause_note) else {}
            log.info(election.pause.meaning if election.pause else "Resumed", **fields)
            state.set_pause(election.pause)
