"""The rules between pods. The scheduler has the last word, so only a rival that it has not seen counts."""

from collections import Counter
from collections.abc import Mapping

from shuffler.admission.binder.attempt import Attempt, named
from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.placements import Placement
from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.values import NO_TERMS, Node, Pod, PodSelector, Spread

# We do not know the labels of older pods, so these two rules can be wrong. Under a steady stream of rivals
# they would then refuse a pod for ever.
_MOST_REFUSALS = {Result.AFFINITY: 2, Result.SPREAD: 10}
_CAUTIOUS_TRIES = 3
_FEW = 128  # Placements that are quicker to walk than to look up by label.


def anti_affinity(attempt: Attempt) -> Verdict | None:
    ledger, pod, node = attempt.ledger, attempt.pod, attempt.node
    placements = ledger.placements
    for rival in attempt.unseen(placements.excluding_from(node)):
        if key := keeps_away(ledger, rival.pod, rival.node, pod, node):
            return Verdict(
                Result.ANTI_AFFINITY, f"{_arrival(rival, key)}, and its anti-affinity keeps this pod out"
            )
    for term in attempt.terms.anti_affinity:
        if (domain := node.labels.get(term.topology_key)) is None:
            continue
        near = placements.in_domain(term.topology_key, domain)
        for rival in attempt.unseen(near if len(near) <= _FEW else placements.perhaps_selected(term.pods)):
            if key := keeps_away(ledger, pod, node, rival.pod, rival.node):
                return Verdict(
                    Result.ANTI_AFFINITY, f"{_arrival(rival, key)}, against this pod's anti-affinity"
                )
    return None


def keeps_away(ledger: Ledger, pod: Pod, node: Node, other: Pod, other_node: Node) -> str | None:
    """The topology key by which the anti-affinity of `pod` forbids the two to be where they are."""
    for term in (pod.terms or NO_TERMS).anti_affinity:
        if _together(node, other_node, term.topology_key) and ledger.selects(term.pods, other):
            return term.topology_key
    return None


def affinity(attempt: Attempt) -> Verdict | None:
    """The first pod that must be near its own kind may go anywhere. Two schedulers can each place a first."""
    ledger, node, terms = attempt.ledger, attempt.node, attempt.terms.affinity

    def is_kin(pod: Pod) -> bool:
        return all(ledger.selects(term.pods, pod) for term in terms)

    if not terms or not is_kin(attempt.pod) or _gives_way(attempt, Result.AFFINITY):
        return None
    candidates = ledger.placements.perhaps_selected(terms[0].pods)
    kin = [each for each in candidates if each.pod.uid != attempt.pod.uid and is_kin(each.pod)]
    keys = [term.topology_key for term in terms]
    for key in keys:
        if not any(_together(node, each.node, key) for each in kin):
            # One of its kind is the first as soon as its node has any of the keys.
            for rival in attempt.unseen(each for each in kin if each.node.labels.keys() & keys):
                return Verdict(Result.AFFINITY, f"{_arrival(rival, key)}, and this pod must be near it")
    return None


def spread(attempt: Attempt) -> Verdict | None:
    for rule in attempt.terms.spreads:
        if (
            rule.pods
            and not _gives_way(attempt, Result.SPREAD)
            and (reason := _skewed(attempt, rule, rule.pods))
        ):
            return Verdict(Result.SPREAD, reason)
    return None


def _skewed(attempt: Attempt, rule: Spread, selector: PodSelector) -> str | None:
    """At a pod's first few tries, a new rival in its domain is enough. Otherwise we count, as far as we can.

    A refusal of the pod's sibling is a reason to count too: the scheduler had taken that one for placed.
    """
    ledger, pod, key = attempt.ledger, attempt.pod, rule.topology_key
    candidates = ledger.placements.perhaps_selected(selector)
    rivals = [each for each in attempt.unseen(candidates) if ledger.selects(selector, each.pod)]
    nearby = (each for each in rivals if _together(attempt.node, each.node, key))
    near = max(nearby, key=lambda each: each.seen_at, default=None)
    cautious = ledger.waiting.times_refused(pod, Result.SPREAD) < _CAUTIOUS_TRIES
    if near and cautious and near.seen_at > ledger.waiting.retried_after(pod, Result.SPREAD):
        return f"{_arrival(near, key)}, which may break this pod's spread"
    if not rivals and ledger.refused_at(selector) <= ledger.waiting.seen_until(pod, attempt.time):
        return None
    if (skew := _skew(attempt, rule, selector)) <= rule.max_skew:
        return None
    cause = _arrival(near or rivals[0], key) if rivals else "the bind of a pod like it was refused"
    domain = attempt.node.labels[key]
    return f"{cause}, so this pod's spread would have a skew of {skew} in {key}={domain}"


def overtakes(attempt: Attempt) -> bool:
    """Whether its spread holds only with pods that its scheduler has placed, and we have yet to admit."""
    return any(
        rule.pods and _skew(attempt, rule, rule.pods) > rule.max_skew for rule in attempt.terms.spreads
    )


def _skew(attempt: Attempt, rule: Spread, selector: PodSelector) -> int:
    if (domain := attempt.node.labels.get(rule.topology_key)) is None:
        return 0
    domains = attempt.ledger.domains(rule, attempt.terms)
    counts = _count(attempt, domains.by_node, selector)
    fewest = min(counts.values()) if len(counts) == domains.number >= max(rule.min_domains, 1) else 0
    return counts[domain] + attempt.ledger.selects(selector, attempt.pod) - fewest


def _count(attempt: Attempt, domains: Mapping[str, str], selector: PodSelector) -> Counter[str]:
    """By domain, without zeros: the pods that have this spread themselves, and those placed lately."""
    ledger, counts = attempt.ledger, Counter[str]()
    for node, count in ledger.counted(selector).items():
        if node in domains:
            counts[domains[node]] += count
    for each in ledger.placements.perhaps_selected(selector):
        pod, node = each.pod, each.node.name
        counted = each not in ledger.reservations and pod.needs and selector in pod.needs.counted_by
        if not counted and node in domains and pod.uid != attempt.pod.uid and ledger.selects(selector, pod):
            counts[domains[node]] += 1
    return counts


def _gives_way(attempt: Attempt, rule: Result) -> bool:
    return attempt.ledger.waiting.times_refused(attempt.pod, rule) >= _MOST_REFUSALS[rule]


def _together(one: Node, other: Node, key: str) -> bool:
    return key in one.labels and one.labels[key] == other.labels.get(key)


def _arrival(rival: Placement, key: str) -> str:
    domain = rival.node.labels.get(key)
    return f"{named(rival.pod)} has gone to {rival.node.name if domain is None else f'{key}={domain}'}"
