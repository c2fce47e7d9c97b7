"""Why one pod waits, and what will happen, for `shuffler explain pod/NAME`."""

from collections.abc import Awaitable, Callable, Collection

import msgspec
from msgspec import Struct

from maintainer import SchedulerState
from shuffler.api.loan import PendingState
from shuffler.api.routing import DEFAULT_SCHEDULER
from shuffler.api.scheduling import PodDetails
from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.errors import InputError
from shuffler.inspection.forecast import Forecast
from shuffler.inspection.loans import LoanForecast, forecast_loans
from shuffler.inspection.survey import Survey
from shuffler.inspection.what_if import require
from shuffler.kube.client import Client, field_is, named
from shuffler.kube.scheduling.pods import POD_DETAILS
from shuffler.planning.groups import serving
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.plan import Prospect, Verdict
from shuffler.planning.loans.snapshot import Demand
from shuffler.planning.loans.trials import on_trial
from shuffler.spelling import did_you_mean

_RETRY = "Its scheduler retries it within about 40 s."
_TRIAL = (
    "That is a trial, since only its scheduler can judge its pod affinity, spread or devices. "
    "After failed trials the leader backs off, which cannot be seen from here."
)


class PodExplanation(Struct, frozen=True, rename="camel"):
    pod: str
    scheduler_name: str
    message: str  # Its scheduler's own.
    conclusion: str = ""
    scheduler: str | None = None  # The Scheduler that serves that name.
    group: str | None = None
    state: PendingState | None = None  # Only in a group.
    node: str | None = None  # Where it is, or is expected to go.
    objections: dict[str, int] = {}  # Why other nodes will not do, with how many.
    warnings: list[str] = []


async def explain_pod(
    client: Client, namespace: str, name: str, look: Callable[[], Awaitable[Forecast]]
) -> PodExplanation:
    """`look` gives a forecast with pods. It is called only if the pod is waiting."""
    pod = await _find(client, namespace, name)
    facts = PodExplanation(pod.name, pod.scheduler_name, pod.message, node=pod.node or None)
    if pod.unbound is None or pod.unbound.gated:
        return _conclude(facts, _why_not_pending(pod))
    ahead = await look()
    told = await _explain_pending(msgspec.structs.replace(facts, warnings=ahead.warnings()), ahead)
    return _conclude(told, " ".join(filter(None, [told.conclusion, ahead.survey.provenance.caveat])))


async def _find(client: Client, namespace: str, name: str) -> PodDetails:
    if not is_namespace_name(namespace):
        raise InputError(f"{namespace!r:.80} is not a namespace's name")
    pods = POD_DETAILS.within(namespace)
    # A list, since the controller, which asks this for its page, may not `get` pods.
    if is_object_name(name) and (found := (await client.list(pods, named(name))).items):
        return found[0]
    unbound = (await client.list(pods, field_is("spec.nodeName", ""))).items
    names = {each.name.partition("/")[2]: each for each in unbound}
    return names[require(f"pod in the namespace {namespace} named", name, names)]


def _why_not_pending(pod: PodDetails) -> str:
    if pod.node:
        return f"It is bound to {pod.node}."
    if pod.unbound:
        return (
            "It has scheduling gates. No scheduler tries it, and no node is lent for it, until they are gone."
        )
    return "It has ended or is being deleted, and was never bound."


async def _explain_pending(facts: PodExplanation, ahead: Forecast) -> PodExplanation:
    found, states, loans = ahead.survey, ahead.review.snapshot.states, ahead.loans
    if not (loans and found.pods and (pod := found.pods.pending.get(facts.pod))):
        return _conclude(facts, "It has just been bound or deleted.")
    served_by = serving(found.schedulers.values(), states)
    scheduler = served_by.get(facts.scheduler_name)
    group = loans.lending.groups.get(scheduler or "")
    member = next((name for name, each in loans.lending.backlogs.items() if facts.pod in each.pods), None)
    state = loans.lending.pending_state(member, pod, loans.plan.verdicts.get(facts.pod)) if member else None
    facts = msgspec.structs.replace(facts, scheduler=scheduler, group=group, state=state)

    if state is PendingState.ORPHANED:
        why = f"{scheduler} is {states[scheduler]}" if scheduler else "No Scheduler has its scheduler name"
        fix = f"add {facts.scheduler_name} to the profiles and to the spec.adopts of a live member, as "
        fix += "`shuffler scheduler-config --adopt` does"
        return _conclude(facts, f"{why}, so it stays Pending. Recreate it for another scheduler, or {fix}.")
    if scheduler is None:
        return _conclude(facts, _why_unserved(facts.scheduler_name, served_by))
    if states[scheduler] is not SchedulerState.ACTIVE:
        return _conclude(facts, f"{scheduler} is {states[scheduler]}, and gets no nodes until it is Active.")
    if state is PendingState.REFUSED:
        return _conclude(facts, f"The binder has refused its last bind, and {scheduler} tries again.")
    if nominated := pod.unbound.nominated_node:
        return _conclude(
            facts, f"It is nominated for {nominated}, and waits for pods there to end.", node=nominated
        )
    if (
        (node := found.pods.awaited_node(facts.pod))
        and node in found.nodes
        and ahead.ledger.owner(node) == scheduler
    ):
        return _conclude(facts, f"It waits for its volume, which is being made for {node}.", node=node)
    if not pod.needs_node:
        return _conclude(facts, f"It is in the queue of {scheduler}, which has not marked it unschedulable.")
    if group is None:
        loans = await forecast_loans(found, found.pods, ahead.ledger, states, as_one_group=True)
    return _explain_demand(facts, found, loans)


def _why_unserved(name: str, served: Collection[str]) -> str:
    if name == DEFAULT_SCHEDULER:
        return (
            "It waits for the cluster's own scheduler, which has no Scheduler, so no partition holds it back."
        )
    return (
        "No Scheduler has its scheduler name, so no partition holds it back. "
        f"But it stays Pending unless a scheduler named {name} runs{did_you_mean(name, served) or '.'}"
    )


def _explain_demand(facts: PodExplanation, found: Survey, loans: LoanForecast) -> PodExplanation:
    pod, verdict = (
        next(p for p in loans.snapshot.demand if p.pod == facts.pod),
        loans.plan.verdicts[facts.pod],
    )
    fit = Fit(loans.snapshot.nodes)
    in_reach = Holdings(fit.nodes, loans.snapshot.members).in_reach(pod.borrower)
    objections = fit.objections(pod, in_reach)
    objections["is outside the group, or is ruled out by a pin, selector or plugin"] = (
        len(fit.nodes) - in_reach.bit_count()
    )
    owner = found.nodes[verdict.node].primary.owner if verdict.node else None
    if verdict.prospect is Prospect.NO_ROOM:
        fitting = fit.with_room(pod.workload, fit.allowed(pod) & in_reach).bit_count()
        conclusion = _why_no_room(pod, fitting)
    elif verdict.prospect is Prospect.UP_TO_SCHEDULER:
        conclusion = (
            f"By our count it fits only nodes that {pod.borrower} has already, so no loan would help."
        )
    elif facts.group:
        conclusion = _outlook(pod, verdict, owner)
    else:
        conclusion = _outlook_alone(pod, verdict, owner)
    return _conclude(
        facts, conclusion, node=verdict.node or None, objections=dict((+objections).most_common())
    )


def _why_no_room(pod: Demand, fitting: int) -> str:
    if pod.problem:
        return f"No node is lent for it, because {pod.problem}."
    if not fitting:
        return "It fits no node that its scheduler has or could borrow, so no loan would help."
    if pod.workload.terms:
        return "The nodes with room fail its rules about other pods, or go to pods that are ahead of it."
    return "The room that it would fit goes to pods with a higher priority, or that have waited longer."


def _outlook(pod: Demand, verdict: Verdict, owner: str | None) -> str:
    match verdict.prospect:
        case Prospect.AT_HOME:
            then = "If it is refused again, other nodes are lent on trial."
            return f"By our count it fits {verdict.node}, which {pod.borrower} has already. {_RETRY} {then}"
        case Prospect.LOAN if owner == pod.borrower and pod.workload.gang:
            return f"It fits {verdict.node}, which {owner} has, and waits for the loans of its gang. {_RETRY}"
        case Prospect.LOAN if owner == pod.borrower:
            return f"{verdict.node} has just been lent to {pod.borrower}, and has room for it. {_RETRY}"
        case Prospect.LOAN:
            lend = f"{owner} is to lend {verdict.node} to {pod.borrower} for it."
            return f"{lend} {_TRIAL if on_trial(pod.workload, None) else _RETRY}"
        case Prospect.GANG:
            return "Another pod of its gang fits no node, so nothing is lent for the rest."
        case Prospect.BACKING_OFF:
            return "It waits to see how the trial loans for other pods end."
    return (
        "It fits only nodes that cannot be lent just now: they are moving, are held or have just been lent "
        "for other pods, or their owner or home is not Active. It gets one when that is over."
    )


def _outlook_alone(pod: Demand, verdict: Verdict, owner: str | None) -> str:
    """From what would happen if all schedulers were one group."""
    if owner == pod.borrower:
        return f"By our count it fits {verdict.node}, which {owner} has already. See the message above."
    if verdict.prospect is Prospect.GANG:
        return "Another pod of its gang fits no node of any partition."
    where = f"{verdict.node}, which {owner} owns" if owner else "a node of another partition"
    fits = "may fit" if on_trial(pod.workload, None) else "fits"
    return (
        f"It {fits} {where}, but {pod.borrower} is in no group and cannot borrow that. "
        "A group would help: give both Schedulers the same spec.group."
    )


def _conclude(facts: PodExplanation, conclusion: str, **more: object) -> PodExplanation:
    return msgspec.structs.replace(facts, conclusion=conclusion, **more)
