"""Follows a drain to its end, and says what holds it up."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from http import HTTPStatus

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.handoff import Handoff
from shuffler.errors import ShufflerError
from shuffler.inspection.forecast import forecast
from shuffler.inspection.survey import Survey, survey
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError, StatusError
from shuffler.runtime.timing import NEVER, now

_POLL = 0.5
_POLL_PER_NODE = 0.001  # Each look lists them all.
_ASK_PLUGINS_EVERY = 15.0
_STALLED = 60.0


@dataclass(frozen=True, slots=True)
class Progress:
    nodes: int
    obstacles: list[str]


def nodes_of(found: Survey, name: str) -> list[str]:
    """With those that are on their way to it."""
    return [
        node
        for node, machine in found.nodes.items()
        if machine.owner(found.schedulers) == name
        or ((handoff := Handoff.of(machine.primary)) and handoff.target == name)
    ]


def consequences(found: Survey, name: str) -> Iterator[str]:
    """What weight 0 does that the operator may not expect."""
    if pinned := sum(each.primary.annotations.get(keys.PIN) == name for each in found.nodes.values()):
        yield f"Pins to {name} do not count at weight 0, so those nodes go to others too: {pinned}."


async def follow(client: Client, found: Survey, name: str) -> AsyncIterator[Progress]:
    """Ends once the scheduler has no nodes and can get none. A passing failure to read is an obstacle."""
    nodes, moved, asked, stuck = nodes_of(found, name), now(), -NEVER, list[str]()
    while True:
        try:
            found = await survey(client, found.configuration)
        except KubeError as error:
            if isinstance(error, StatusError) and error.status == HTTPStatus.FORBIDDEN:
                raise
            yield Progress(len(nodes), [f"The cluster cannot be read: {error}."])
        else:
            if name in found.schedulers and not found.schedulers[name].draining:
                raise ShufflerError(f"someone has given {name} a weight again, which ends the drain")
            before, nodes = nodes, nodes_of(found, name)
            # A leader that still calls it Active has not seen the weight, and may yet give it a node.
            if not nodes and found.states.get(name) is not SchedulerState.ACTIVE:
                return
            if len(nodes) != len(before):
                moved = now()
            if now() >= asked + _ASK_PLUGINS_EVERY:
                asked, stuck = now(), await _without_taker(found, nodes)
            obstacles = [*_halts(found, name), *stuck]
            if nodes and not obstacles and now() > moved + _STALLED:
                obstacles = [f"No node has left for a minute. Ask why with `shuffler explain {nodes[0]}`."]
            yield Progress(len(nodes), obstacles)
        await asyncio.sleep(_POLL + len(found.nodes) * _POLL_PER_NODE)


def _halts(found: Survey, name: str) -> Iterator[str]:
    if found.pause:
        yield "The controller is paused, so no node moves until `shuffler resume`."
    elif found.leader is None:
        yield "No controller holds the leader Lease. Unless one runs without it, no node moves."
    if name in found.schedulers and found.states[name] is SchedulerState.UNKNOWN:
        yield f"{name} is Unknown, so it keeps its nodes until it is heard from or times out."


async def _without_taker(found: Survey, nodes: list[str]) -> list[str]:
    ahead = await forecast(found)
    decisions, active = ahead.decisions, ahead.plan.snapshot.active
    stuck = [node for node in nodes if not any(map(decisions[node].group.allows, active))]
    if not stuck:
        return []
    example, decision = stuck[0], decisions[stuck[0]]
    refusals = Counter(decision.refusals.values()).most_common(1)
    cause = decision.failure or (refusals[0][0] if refusals else "no other scheduler is Active")
    return [
        f"No Active scheduler may take {len(stuck)} of its nodes, such as {example} ({cause}). "
        f"See `shuffler explain {example}`."
    ]
