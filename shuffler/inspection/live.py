"""A survey from a running controller's own cache, for the web page."""

from dataclasses import replace

from shuffler.cache.state import ClusterState
from shuffler.errors import InputError
from shuffler.inspection.survey import Survey, status_of_holder
from shuffler.reporting.summary import Summary
from shuffler.runtime.environment import in_batches


def survey_without_nodes(state: ClusterState, summary: Summary | None) -> Survey:
    """It is cheap, and has the warnings. Only a leader has a `summary`."""
    rejections = summary.rejections if summary else None
    uncounted = state.pods.problem and f"pending pods are not counted: {state.pods.problem}"
    return Survey(
        dict(state.schedulers),
        dict(state.states),
        "the controller's own watch",
        {},
        pause=state.pause,
        warnings=[*filter(None, (rejections, uncounted))],
        binder_leads=state.binder_leads,
        refused_reload=state.refused_reload,
    )


async def live_survey(state: ClusterState, summary: Summary | None) -> Survey:
    if state.problem:
        raise InputError(f"the controller is not ready: {state.problem}")
    nodes = {n: m async for n in in_batches(list(state.ledger)) if (m := state.machines.get(n))}
    told = summary or status_of_holder(state.lease)
    return replace(
        survey_without_nodes(state, summary), nodes=nodes, rebalance=told.rebalance if told else None
    )
