"""The room that is held for pods that have no node yet. A pod holds room on one node at most."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from shuffler.admission.values import NO_TERMS, Pod
from shuffler.kube.claims import VolumeClaim

# kube-scheduler waits this long for a volume. It also ends the holds of a scheduler that has died.
LONGEST_HOLD = 600.0
_HOLD_AFTER_VOLUME = 15.0  # The scheduler looks every second whether the volume is there, and then binds.
_HOLD_AFTER_REFUSAL = 15.0  # The scheduler backs off for 10 s at most, and then tries again.
_HOST = "kubernetes.io/hostname"

_V = TypeVar("_V")


@dataclass(frozen=True, slots=True)
class Hold:
    pod: Pod
    node: str
    until: float


class Holds:
    def __init__(self) -> None:
        self._pods: dict[str, Pod] = {}  # Those that are nominated or have claims.
        self._users: dict[str, dict[str, None]] = {}  # Those pods, by claim.
        # Each has the node, and when a hold for that reason lapses.
        self._nominations: dict[str, tuple[str, float]] = {}  # By pod.
        self._volumes: dict[str, tuple[str, float]] = {}  # By claim.
        self._kept: dict[str, tuple[str, float]] = {}  # Nominations that a refusal clears, by pod.
        # What follows from those, by pod.
        self._holds: dict[str, Hold] = {}
        self._on_node: dict[str, dict[str, Hold]] = {}
        self._for_volumes: dict[str, Hold] = {}
        self._far_reaching: dict[str, Hold] = {}  # Those of them that have an anti-affinity beyond the host.

    def of(self, pod: Pod, time: float) -> Hold | None:
        hold = self._holds.get(pod.name)
        return hold if hold and hold.pod.uid == pod.uid and time < hold.until else None

    def on(self, node: str, time: float) -> list[Hold]:
        return _in_force(self._on_node[node].values(), time) if node in self._on_node else []

    def perhaps_against(self, pod: Pod, time: float) -> list[Hold]:
        """Those for volumes that an anti-affinity, of either pod, may set against it from another node."""
        return _in_force((self._for_volumes if _reaches_far(pod) else self._far_reaching).values(), time)

    def update(self, pod: Pod, time: float) -> None:
        node, until = self._nominations.get(pod.name, ("", time))
        kept = self._kept.get(pod.name)
        self.remove(pod.name)
        if kept and time < kept[1] and pod.nominated_node in ("", kept[0]):
            self._kept[pod.name] = kept
        if pod.nominated_node:
            lapses = until if node == pod.nominated_node else time + LONGEST_HOLD
            self._nominations[pod.name] = pod.nominated_node, lapses
        for claim in pod.claims:
            self._users.setdefault(claim, {})[pod.name] = None
        if pod.nominated_node or pod.claims or pod.name in self._kept:
            self._pods[pod.name] = pod
            self._hold(pod)

    def remove(self, name: str) -> None:
        if pod := self._pods.pop(name, None):
            self._nominations.pop(name, None)
            self._kept.pop(name, None)
            for claim in set(pod.claims):
                _take_out(self._users, claim, name)
            self._release(name)

    def keep_nomination(self, pod: Pod, refused_on: str, time: float) -> None:
        """A preemptor may try a node that is free sooner than its own. A refusal clears its nomination.

        Without a hold, other pods would take the room that it has made, and it would evict again.
        """
        if (nomination := self._nominations.get(pod.name)) and nomination[0] != refused_on:
            self._kept[pod.name] = nomination[0], min(nomination[1], time + _HOLD_AFTER_REFUSAL)

    def is_forgotten(self, pod: Pod) -> bool:
        """Whether its own scheduler no longer keeps its room."""
        return pod.name in self._kept

    def update_claim(self, old: VolumeClaim | None, new: VolumeClaim | None, time: float) -> None:
        claim = new or old
        if not claim or (old and new and (old.selected_node, old.bound) == (new.selected_node, new.bound)):
            return
        if not new or (old and old.selected_node):
            self._volumes.pop(claim.name, None)
        if new and new.selected_node and (not new.bound or (old and not old.bound)):
            lasts = _HOLD_AFTER_VOLUME if new.bound else LONGEST_HOLD
            self._volumes[claim.name] = new.selected_node, time + lasts
        self._hold_anew(claim.name)

    def take_volume(self, claim: str, node: str, time: float) -> None:
        """The claim has got a volume that was there already, on that node."""
        self._volumes[claim] = node, time + _HOLD_AFTER_VOLUME
        self._hold_anew(claim)

    def forget_lapsed(self, time: float) -> None:
        self._volumes = {claim: each for claim, each in self._volumes.items() if time < each[1]}

    def _hold_anew(self, claim: str) -> None:
        for name in self._users.get(claim, ()):
            self._release(name)
            self._hold(self._pods[name])

    def _hold(self, pod: Pod) -> None:
        """Where its reasons name different nodes, the one that lasts longest counts."""
        volumes = [self._volumes[claim] for claim in pod.claims if claim in self._volumes]
        reasons = [*volumes, *filter(None, [self._nominations.get(pod.name), self._kept.get(pod.name)])]
        if not reasons:
            return
        hold = self._holds[pod.name] = Hold(pod, *max(reasons, key=lambda each: each[1]))
        self._on_node.setdefault(hold.node, {})[pod.name] = hold
        if any(node == hold.node for node, _ in volumes):
            self._for_volumes[pod.name] = hold
            if _reaches_far(pod):
                self._far_reaching[pod.name] = hold

    def _release(self, name: str) -> None:
        if hold := self._holds.pop(name, None):
            _take_out(self._on_node, hold.node, name)
            self._for_volumes.pop(name, None)
            self._far_reaching.pop(name, None)


def _reaches_far(pod: Pod) -> bool:
    return any(term.topology_key != _HOST for term in (pod.terms or NO_TERMS).anti_affinity)


def _in_force(holds: Iterable[Hold], time: float) -> list[Hold]:
    return [each for each in holds if time < each.until]


def _take_out(table: dict[str, dict[str, _V]], key: str, name: str) -> None:
    """It leaves no empty dict."""
    del table[key][name]
    if not table[key]:
        del table[key]
