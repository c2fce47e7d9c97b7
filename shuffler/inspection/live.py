"""A survey from a running controller's own cache, for the web page."""

from dataclasses import replace

from shuffler.cluster.state import ClusterState
from shuffler.errors import InputError
from shuffler.inspection.pods import read_pods, with_pods
from shuffler.inspection.survey import Survey
from shuffler.kube.client import Client
from shuffler.planning.loans.groups import unlike_members
from shuffler.runtime.environment import in_batches


async def live_survey(state: ClusterState, client: Client, *, for_pod: bool = False) -> Survey:
    """It has pods where the commands' survey would: if there is a group, or `for_pod`."""
    if state.problem:
        raise InputError(f"the controller is not ready: {state.problem}")
    nodes = {n: m async for n in in_batches(list(state.ledger)) if (m := state.machines.get(n))}
    found = Survey(
        dict(state.schedulers),
        dict(state.states),
        "the controller's own watch",
        nodes,
        pause=state.pause,
        warnings=list(unlike_members(state.schedulers.values())),
    )
    if state.pods.current:
        return replace(found, pods=state.pods.copy())
    if for_pod:
        return replace(found, pods=await read_pods(client, found))
    grouped = any(each.spec.group for each in found.schedulers.values())
    return await with_pods(client, found) if grouped else found
