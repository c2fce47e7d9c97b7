"""The rules for claims. The scheduler has the last word here, so only a rival that it has not seen counts."""

from collections.abc import Iterator, Sequence

from shuffler.admission.binder.attempt import Attempt, named
from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.values import Pod


def single_pod_claims(attempt: Attempt) -> Verdict | None:
    """A claim that our watch has yet to show is taken for ReadWriteOncePod."""
    ledger = attempt.ledger
    for name in attempt.pod.claims:
        if name not in ledger.claims or ledger.claims[name].single_pod:
            for rival in attempt.unseen(ledger.placements.with_claim(name)):
                return Verdict(
                    Result.CLAIM, f"{named(rival.pod)} has taken the ReadWriteOncePod claim {name}"
                )
    return None


def attach_limits(attempt: Attempt) -> Verdict | None:
    ledger, node = attempt.ledger, attempt.node.name
    for driver, limit in _exceeded(attempt):
        users = (each for each in attempt.neighbours() if _volumes(ledger, each, driver))
        for rival in attempt.unseen(each for pod in users for each in ledger.placements.of_pod(pod.uid)):
            reason = f"{named(rival.pod)} has taken the last of the {limit} volumes of {driver} on {node}"
            return Verdict(Result.ATTACH_LIMIT, reason)
    return None


def held_volume(attempt: Attempt, holders: Sequence[Pod], rival: Pod) -> str | None:
    """What the rival needs, and the node would have too few of if the holders were there."""
    drivers = (driver for driver, _ in _exceeded(attempt, holders))
    return next((f"last volume of {each}" for each in drivers if _volumes(attempt.ledger, rival, each)), None)


def _exceeded(attempt: Attempt, holders: Sequence[Pod] = ()) -> Iterator[tuple[str, int]]:
    """The node's limits, each with its driver, that the pod's volumes would pass."""
    ledger, node = attempt.ledger, attempt.node.name
    if not attempt.pod.claims or node not in ledger.attach_limits:
        return
    others = [each for each in (*attempt.neighbours(), *holders) if each.claims]
    for driver, limit in ledger.attach_limits[node].volumes:
        attached = set[str]().union(*(_volumes(ledger, each, driver) for each in others))
        new = _volumes(ledger, attempt.pod, driver) - attached
        if new and len(attached) + len(new) > limit:
            yield driver, limit


def _volumes(ledger: Ledger, pod: Pod, driver: str) -> set[str]:
    """By their claims. Until our watch shows a claim's volume, the driver is the one that is making it."""
    claims = filter(None, map(ledger.claims.get, pod.claims))
    return {
        claim.name
        for claim in claims
        if driver == (volume.driver if (volume := ledger.volumes.get(claim.volume)) else claim.provisioner)
    }
