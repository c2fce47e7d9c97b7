"""Campaigns for the leader Lease, and puts the term and the pause that it finds there into the state."""

from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.election import Election


class Leadership:
    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self.election = Election(client, state.settings, self._follow, state.clock, state.environment)
        state.identity = self.election.identity

    async def run(self) -> None:
        self._follow()  # A dry run leads without a campaign.
        try:
            await self.election.run()
        finally:
            self._state.leading_until = self.election.leading_until

    def _follow(self) -> None:
        election = self.election
        self._state.leading_until = election.leading_until
        self._state.set_election(election.term if election.leading else 0, election.lease, election.pause)
