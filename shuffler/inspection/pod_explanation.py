"""Why one pod waits, for `shuffler explain pod/NAME`: its scheduler's reason, and what only we know."""

import asyncio
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.objects import Liveness
from shuffler.api.pods import DEFAULT_SCHEDULER, PendingState, PodDetails, Rule, Wait
from shuffler.inspection.pods import read_pod
from shuffler.inspection.survey import Source, Survey
from shuffler.reporting.liveness import note_on
from shuffler.reporting.pending import PendingPods
from shuffler.spelling import did_you_mean

_RULES: dict[str, str] = {
    Rule.OUTSIDE: "since no node of the group suits it",
    Rule.NAMESPACE: "since the group's namespaceSelector left out its namespace",
    Rule.PERCENT: "since the group's percent left out its workload",
    Rule.PORTS: "which keeps the pods with host ports until the group takes all workloads",
    Rule.DEVICES: "which gets the pods that devices may be allocated for",
    Rule.KEY: "with the other pods of its route key or gang",
    Rule.TOPOLOGY: "with the other pods that its spread or affinity is about",
    Rule.PREEMPTOR: "which gets the pods that may have to preempt",
    Rule.FULL: "with the other pods that had to wait for room",
    Rule.TURN: "whose turn it was",
}
# kube-scheduler writes "0/5 nodes are available: 1 Too many pods, 4 Insufficient cpu. preemption: ...".
_UNAVAILABLE = re.compile(r"0/[0-9]+ nodes are available: (.*?)(?:\. |\.?\Z)")
_OBJECTION = re.compile(r"(?:\A|, )([0-9]{1,9}) ")
_MOST_OBJECTIONS = 100


class PodExplanation(Struct, frozen=True, rename="camel"):
    pod: str
    scheduler_name: str
    message: str  # Its scheduler's own.
    conclusion: str
    scheduler: str | None  # The Scheduler that serves that name.
    scheduler_state: SchedulerState | None
    liveness: Liveness | None  # Of a member.
    group: str | None
    state: PendingState | None  # Only in a group.
    node: str | None  # Where it is, or is nominated for.
    routed_from: str | None
    routed_by: str | None
    routing: str | None  # Those two, in words.
    refusal: str | None  # Why the binder refused its last bind.
    objections: dict[str, int]  # The reasons in the message, with how many nodes each rules out.
    warnings: list[str]


async def explain_pod(found: Survey, source: Source, namespace: str | None, name: str) -> PodExplanation:
    pod = await read_pod(source, namespace, name)
    pending = PendingPods(found.schedulers, found.states, found.liveness)
    scheduler = pending.served_by.get(pod.scheduler_name)
    if pod.wait is None:
        conclusion = _why_not_pending(pod)
    elif scheduler is None:
        conclusion = _why_unserved(pod.wait, pending)
    else:  # It may count all nodes.
        conclusion = await asyncio.to_thread(" ".join, _why_waiting(pod, pod.wait, scheduler, found))
    return PodExplanation(
        pod.name,
        pod.scheduler_name,
        pod.message,
        conclusion,
        scheduler,
        found.states[scheduler] if scheduler else None,
        found.liveness.get(scheduler or ""),
        found.schedulers[scheduler].spec.group if scheduler else None,
        pending.state_of(pod.wait) if pod.wait else None,
        pod.node or pod.nominated_node or None,
        pod.routed_from or None,
        pod.routed_by or None,
        _routing(pod, {each.spec.group for each in found.schedulers.values()}),
        pod.refusal or None,
        _objections(pod.message),
        found.all_warnings() if pod.wait else [],
    )


def _routing(pod: PodDetails, groups: Collection[str | None]) -> str | None:
    if pod.routed_from:
        why = f", {_RULES[pod.routed_by]}" if pod.routed_by in _RULES else ""
        member = pod.routed_to or pod.scheduler_name
        undone = "; but it has another scheduler name now" * (member != pod.scheduler_name)
        if member == DEFAULT_SCHEDULER:
            return f"left with {member}{why}{undone}"
        return f"from {pod.routed_from} to {member}{why}{undone}"
    if pod.scheduler_name in groups:
        return "no, though it names a group" if pod.unrouted_name else "no, it is exempt"
    return None


def _objections(message: str) -> dict[str, int]:
    listed = _UNAVAILABLE.match(message)
    _, *parts = _OBJECTION.split(listed[1] if listed else "", _MOST_OBJECTIONS)
    counts = zip(parts[1::2], map(int, parts[::2]), strict=True)
    return dict(sorted(counts, key=lambda each: -each[1]))


def _why_not_pending(pod: PodDetails) -> str:
    if pod.node:
        return f"It is bound to {pod.node}."
    if pod.gated:
        return "It has scheduling gates. No scheduler tries it until they are gone."
    return "It has ended or is being deleted, and was never bound."


def _why_unserved(wait: Wait, pending: PendingPods) -> str:
    name = wait.scheduler_name
    if pending.state_of(wait) is PendingState.ORPHANED:
        return (
            "No Scheduler has its scheduler name, so it stays Pending. "
            f"Bring {name} back, recreate the pod, or have the group's first member adopt that name."
        )
    if wait.refused:
        return f"The binder has refused its last bind, and {name} tries again."
    if name == DEFAULT_SCHEDULER:
        return (
            "It waits for the cluster's own scheduler, which has no Scheduler, so no partition holds it back."
        )
    return (
        "No Scheduler has its scheduler name, so no partition holds it back. But it stays Pending "
        f"unless a scheduler named {name} runs{did_you_mean(name, pending.served_by) or '.'}"
    )


def _why_waiting(pod: PodDetails, wait: Wait, scheduler: str, found: Survey) -> Iterator[str]:
    state, group = found.states[scheduler], found.schedulers[scheduler].spec.group
    if (liveness := found.liveness.get(scheduler, Liveness.RUNNING)) is not Liveness.RUNNING:
        yield note_on(found.schedulers[scheduler], liveness)
        return
    if state is not SchedulerState.ACTIVE and not group:
        yield f"{scheduler} is {state}, and gets no nodes until it is Active."
        return
    if state is SchedulerState.UNKNOWN:
        yield f"{scheduler} is Unknown, so it may not be running."

    if wait.refused:
        yield f"The binder has refused its last bind, because {pod.refusal}. {scheduler} tries again."
    elif wait.unanswered:
        yield f"The binder did not answer for its last bind, and {scheduler} may not bind without it."
    elif pod.nominated_node and wait.unschedulable:
        yield f"It is nominated for {pod.nominated_node}, and waits for pods there to end."
    elif pod.nominated_node:
        yield f"{scheduler} has chosen {pod.nominated_node} for it, and has yet to bind it."
    elif wait.unschedulable and group:
        yield from _in_a_group(scheduler, group, found)
    elif wait.unschedulable:
        yield from _outside_a_group(scheduler, found)
    elif pod.message:
        yield f"The last try of {scheduler} has failed, as its message says, and it tries again."
    else:
        yield f"It is in the queue of {scheduler}, which has not marked it unschedulable."


def _in_a_group(scheduler: str, group: str, found: Survey) -> Iterator[str]:
    yield f"{scheduler} may use every node of the group {group}, and has found that it fits none."
    members = {name for name, each in found.schedulers.items() if each.spec.group == group}
    nodes = found.primaries()
    size = sum(node.owner in members or node.labels.get(keys.GROUP) == group for node in nodes)
    if size < len(nodes):
        yield f"The group has {size} of the {len(nodes)} nodes."


def _outside_a_group(scheduler: str, found: Survey) -> Iterator[str]:
    sizes = found.sizes()
    yield f"It fits none of the nodes of {scheduler}, which has {sizes[scheduler]} of {len(found.nodes)}."
    if sizes.keys() - {scheduler, None}:
        yield "If it would fit another partition, a group helps: see `shuffler scheduler-config --members`."
