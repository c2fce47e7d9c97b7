"""Watches Nodes, NMNodes and CNRs."""

import math
from functools import partial

from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import now

_LINGER = 0.05
_QUIET = 0.1


class NodeWatch:
    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._awaited_at = -math.inf
        self._reflectors: dict[Kind, Reflector[Node]] = {}
        for kind in Kind:
            resource = state.policy.resources[kind]
            health, listing = partial(self._report_health, kind), partial(state.machines.expect_list, kind)
            handlers = Handlers(self._add, state.delete_node, health, listing)
            timeout = state.settings.watch_timeout
            self._reflectors[kind] = Reflector(
                client, resource, handlers, timeout, linger=self._linger, environment=state.environment
            )
            self._report_health(kind)

    async def run(self) -> None:
        await run_all(*(reflector.run for reflector in self._reflectors.values()))

    def _add(self, node: Node) -> None:
        if keys.HANDOFF in node.annotations or self._state.machines.cached(node) is None:
            self._awaited_at = now()
        self._state.add_node(node)

    def _linger(self) -> float:
        """Status updates, and the echoes of our own writes, are read in batches.

        Somebody waits for a new node and for each step of a handoff, so those stop that briefly.
        """
        return _LINGER if now() > self._awaited_at + _QUIET else 0

    def _report_health(self, kind: Kind) -> None:
        self._state.set_problem(kind, self._reflectors[kind].problem)

    def follow_policy(self) -> None:
        for kind, reflector in self._reflectors.items():
            reflector.switch(self._state.policy.resources[kind])
