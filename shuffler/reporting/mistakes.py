"""Settings that are valid, but that nobody can have meant. The leader and the commands both look here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler
from shuffler.api.selector import LabelSelector
from shuffler.plugins.builtin import CAPACITY, SCHEDULABLE
from shuffler.policy.source import Policy
from shuffler.spelling import did_you_mean

_MOST_OF_A_KIND = 10


@dataclass(frozen=True, slots=True)
class Mistake:
    reason: str  # As an Event has it.
    subject: str  # The name or key that is wrong. With the reason, it tells one mistake from another.
    message: str
    on: Node | Scheduler | None = None  # None: it is in the policy or the flags.


def find_mistakes(
    policy: Policy,
    schedulers: Mapping[str, Scheduler],
    states: Mapping[str, SchedulerState],
    nodes: Sequence[Node],
    shares: Mapping[Any, int],
    targets: Mapping[str, int],
) -> list[Mistake]:
    """`shares` are the sizes once all that is planned has moved. `targets` are those of an exact plan."""
    active = [each for name, each in sorted(schedulers.items()) if states[name] is SchedulerState.ACTIVE]
    empty = [each for each in active if nodes and not shares.get(each.name)]
    kinds = (
        _empty_selectors(schedulers),
        _unknown_entries(policy, schedulers),
        _unknown_spread_keys(policy, nodes),
        _unknown_pins(nodes, schedulers),
        (_no_nodes(each, targets.get(each.name, 0), schedulers, nodes) for each in empty),
    )
    return [mistake for kind in kinds for mistake in islice(kind, _MOST_OF_A_KIND)]


def pin_problem(pin: str, schedulers: Mapping[str, Scheduler]) -> str | None:
    """Why a pin has no effect."""
    if pin not in schedulers:
        return f"there is no Scheduler {pin!r:.80}{did_you_mean(pin, schedulers)}"
    return f"{pin} is Draining" if schedulers[pin].draining else None


def _empty_selectors(schedulers: Mapping[str, Scheduler]) -> Iterator[Mistake]:
    for name, scheduler in sorted(schedulers.items()):
        if scheduler.spec.node_selector == LabelSelector() and not scheduler.draining:
            message = (
                f"the nodeSelector of {name} is empty, so it claims every node. The API server drops keys "
                "that it does not know, such as matchLabel; did you mean matchLabels?"
            )
            yield Mistake("EmptyNodeSelector", name, message, scheduler)


def _unknown_entries(policy: Policy, schedulers: Mapping[str, Scheduler]) -> Iterator[Mistake]:
    for name in sorted(policy.schedulers.keys() - schedulers.keys()):
        hint = did_you_mean(name, schedulers.keys() - policy.schedulers.keys())
        message = (
            f"the policy's schedulers entry {name!r:.80} has no effect: there is no such Scheduler{hint}"
        )
        yield Mistake("UnknownScheduler", name, message)


def _unknown_spread_keys(policy: Policy, nodes: Sequence[Node]) -> Iterator[Mistake]:
    for key in policy.spread_by if nodes else ():
        if key not in (CAPACITY, SCHEDULABLE) and not any(key in node.labels for node in nodes):
            hint = did_you_mean(key, {CAPACITY, SCHEDULABLE, *_label_keys(nodes)})
            message = f"the spreadBy key {key} has no effect: no node has that label{hint}"
            yield Mistake("UnknownSpreadKey", key, message)


def _unknown_pins(nodes: Sequence[Node], schedulers: Mapping[str, Scheduler]) -> Iterator[Mistake]:
    pinned: dict[str, list[Node]] = {}
    for node in nodes:
        if (pin := node.annotations.get(keys.PIN)) and pin not in schedulers:
            pinned.setdefault(pin, []).append(node)
    for pin, bearers in sorted(pinned.items()):
        first = min(bearers, key=lambda node: node.name)
        where = first.name + f" and {len(bearers) - 1} more" * (len(bearers) > 1)
        message = f"the pin on {where} has no effect: {pin_problem(pin, schedulers)}"
        yield Mistake("UnknownPin", pin, message, first)


def _no_nodes(
    scheduler: Scheduler, target: int, schedulers: Mapping[str, Scheduler], nodes: Sequence[Node]
) -> Mistake:
    selector = scheduler.spec.node_selector
    claims = {
        name: each.spec.node_selector
        for name, each in sorted(schedulers.items())
        if each.spec.node_selector is not None and not each.draining
    }
    if target:
        why = f"its share is {target}, but the drift is within the tolerance"
    elif selector is not None and not any(selector.matches(node.labels) for node in nodes):
        why = f"its nodeSelector matches no node{_why_unmatched(selector, nodes)}"
    elif selector is None and all(any(c.matches(node.labels) for c in claims.values()) for node in nodes):
        why = f"every node is claimed by the nodeSelector of {' or '.join(islice(claims, 3))}"
        why += " or another" * (len(claims) > 3)
    else:
        why = "its share is less than a node, or pins or plugins rule it out"
    return Mistake(
        "NoNodes", scheduler.name, f"{scheduler.name} is Active but gets no nodes: {why}", scheduler
    )


def _why_unmatched(selector: LabelSelector, nodes: Sequence[Node]) -> str:
    wanted: dict[str, tuple[str, ...]] = {key: (value,) for key, value in selector.match_labels.items()}
    wanted |= {r.key: r.values for r in selector.match_expressions if r.operator in ("In", "Exists")}
    for key, values in wanted.items():
        present = {node.labels[key] for node in nodes if key in node.labels}
        if not present:
            return f", as none has the label {key}{did_you_mean(key, _label_keys(nodes))}"
        if values and present.isdisjoint(values):
            return f", as none has {key}={values[0]}{did_you_mean(values[0], present)}"
    return ""


def _label_keys(nodes: Sequence[Node]) -> set[str]:
    return {key for node in nodes for key in node.labels}
