"""A survey from a running controller's own cache, for the web page."""

from dataclasses import replace

from shuffler.cluster.state import ClusterState
from shuffler.errors import InputError
from shuffler.inspection.pods import read_pods, with_pods_if_grouped
from shuffler.inspection.survey import Survey, status_of_holder
from shuffler.kube.client import Client
from shuffler.planning.groups import unlike_members
from shuffler.reporting.summary import Summary
from shuffler.runtime.environment import in_batches


def survey_without_nodes(state: ClusterState, summary: Summary | None) -> Survey:
    """It is cheap, and has the warnings. Only a leader has a `summary`."""
    rejections, loans = (summary.rejections, summary.loans.ready) if summary else (None, None)
    no_loans = loans.message if loans and loans.status != "True" else None
    return Survey(
        dict(state.schedulers),
        dict(state.states),
        "the controller's own watch",
        {},
        pause=state.pause,
        warnings=[*filter(None, (rejections, no_loans)), *unlike_members(state.schedulers.values())],
        refused_reload=state.refused_reload,
    )


async def live_survey(
    state: ClusterState, summary: Summary | None, client: Client, *, for_pod: bool = False
) -> Survey:
    """It has pods where the commands' survey would: if there is a group, or `for_pod`."""
    if state.problem:
        raise InputError(f"the controller is not ready: {state.problem}")
    nodes = {n: m async for n in in_batches(list(state.ledger)) if (m := state.machines.get(n))}
    told = summary or status_of_holder(state.lease)
    found = replace(
        survey_without_nodes(state, summary), nodes=nodes, rebalance=told.rebalance if told else None
    )
    if state.pods.current:
        return replace(found, pods=state.pods.with_pending_fixed())
    if for_pod:
        return replace(found, pods=await read_pods(client, found))
    return await with_pods_if_grouped(client, found)
