"""Watches Nodes, NMNodes and CNRs."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from shuffler.api.objects import Kind, Node
from shuffler.cluster.changes import PolicyChanged
from shuffler.cluster.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.runtime.supervision import run_all

Events = tuple[Callable[[Node], None], Callable[[Node, Node], None], Callable[[Node], None]]


class NodeWatch:
    """A kind's adds, updates and deletes go to the state, by way of its entry in `events` if it has one."""

    def __init__(
        self, state: ClusterState, client: Client, events: Mapping[Kind, Events], kinds: Iterable[Kind] = Kind
    ) -> None:
        self._state = state
        self._reflectors: dict[Kind, Reflector[Node]] = {}
        for kind in kinds:
            resource = state.policy.resources[kind]
            health, listing = partial(self._report_health, kind), partial(state.machines.expect_list, kind)
            add, update, delete = events.get(kind, (state.observe_node, None, state.forget_node))
            handlers = Handlers(add, delete, health, listing, update)
            self._reflectors[kind] = Reflector(
                client, resource, handlers, state.settings.watch_timeout, environment=state.environment
            )
            self._report_health(kind)
        state.changes.subscribe(self._policy_changed, PolicyChanged)

    async def run(self) -> None:
        await run_all(*(reflector.run for reflector in self._reflectors.values()))

    def _report_health(self, kind: Kind) -> None:
        self._state.set_problem(kind, self._reflectors[kind].problem)

    def _policy_changed(self, _: PolicyChanged) -> None:
        for kind, reflector in self._reflectors.items():
            reflector.switch(self._state.policy.resources[kind])
