"""What a group promises, judged from what the API stores and never from what a controller believes."""

import asyncio
import json
import math
from datetime import datetime
from typing import NamedTuple

from shuffler.api import keys
from shuffler.runtime.timing import now
from tests.simulation.api import cluster_wide
from tests.simulation.handoff_promises import check_handoff_history
from tests.simulation.loans.members import names_of
from tests.simulation.loans.room import STORAGE_CLASSES, VOLUMES, Room, survivors
from tests.simulation.promises import check_history, describe, require, seconds
from tests.simulation.schedulers import PODS, annotations_of, handoff_of, mode_of
from tests.simulation.world import LEADER_LEASES, NODES, ROSTER, owner_of

LOAN = "nodeshuffler.io/loan"
LENT, RETURNED, ABANDONED = "PodUnschedulable", "LoanEnded", "InactiveScheduler"
SWEEP = 40
_REACTION = 0.5  # A write may leave this long after its replica has been shown what speaks against it.


class Move(NamedTuple):
    time: float
    node: str
    source: str
    target: str
    reason: str


def loan_of(body):
    """Empty if the annotation is garbage."""
    try:
        loan = json.loads(annotations_of(body)[LOAN])
        return loan if loan.keys() == {"home", "pod", "since", "until"} else {}
    except (AttributeError, KeyError, ValueError, RecursionError):
        return {}


def moves_in(writes):
    for write in writes:
        source, target = owner_of(write.before), owner_of(write.after)
        if write.collection == NODES and source != target:
            reason = json.loads(annotations_of(write.after)[keys.LAST_MOVE])["reason"]
            yield Move(seconds(write), write.name, source, target, reason)


def may_own(specs, name, node):
    """By pins and selectors. `specs` has every Scheduler's."""
    specs = {name: spec for name, spec in specs.items() if spec.get("weight") != 0}
    if (pin := annotations_of(node).get(keys.PIN)) in specs:
        return name == pin
    labels = node["metadata"]["labels"].items()
    selectors = {name: spec["nodeSelector"] for name, spec in specs.items() if "nodeSelector" in spec}
    matching = [name for name, selector in selectors.items() if selector["matchLabels"].items() <= labels]
    return name in (matching or specs.keys() - selectors)


def stranded(group):
    """Each waiting pod of an Active member that its scheduler would take on some node that it may borrow."""
    world, room = group.world, group.room
    specs = {name: world.spec(name) for name in world.sources}
    groups = {name: specs[name].get("group") for name in world.alive() if specs[name].get("weight") != 0}
    for name in filter(groups.get, groups):
        nodes = [
            node
            for node, body in room.nodes.items()
            if groups.get(owner_of(body)) == groups[name] and may_own(specs, name, body)
        ]
        for pod in room.waiting.values():
            if pod.scheduler in names_of(name, specs[name]) and any(
                group.members.would_take(pod, node, survivors(pod, room.bound[node].values()))
                for node in nodes
            ):
                yield pod


async def check_nothing_stranded(group, within, among=lambda pod: True):
    def found():
        return [pod.key for pod in stranded(group) if among(pod)]

    await _check_none_left(group.world, found, within, "Stranded", "fit the group, and still wait")


async def check_in_service(group, within=180):
    """No node stays with a scheduler that is gone, dead or draining, if an Active one may take it."""
    world = group.world
    specs = {name: world.spec(name) for name in world.sources}
    active = [name for name in world.alive() if specs[name].get("weight") != 0]

    def idle():
        nodes = ((name, body) for name, body in group.room.nodes.items() if owner_of(body) not in active)
        return [name for name, body in nodes if any(may_own(specs, each, body) for each in active)]

    await _check_none_left(world, idle, within, "Covered", "have no Active owner")


async def _check_none_left(world, find, within, promise, complaint):
    deadline = now() + within
    await world.until(lambda: now() > deadline or not find(), within + 10, period=5)
    require(not find(), promise, f"{find()} {complaint} after {within} s")


async def check_loans_end(group, within):
    """Once no pod waits that a node could help. A node that no live scheduler may take stays as it is."""
    world = group.world
    specs = {name: world.spec(name) for name in world.sources}

    def left():
        return [
            name
            for name, body in group.room.nodes.items()
            if annotations_of(body).keys() & {LOAN, keys.HANDOFF}
            and any(may_own(specs, each, body) for each in world.alive())
        ]

    await _check_none_left(world, left, within, "Returned", "are still on loan")


def check_as_before(group, since, owners):
    """`owners` are those at version `since`, after which no scheduler has changed."""
    others = [move for move in group.moves(since) if move.reason not in (LENT, RETURNED)]
    require(not others, "Still", f"loans have caused other moves: {others}")
    away = {name: owner for name, owner in group.world.owners().items() if owner != owners[name]}
    require(not away, "Still", f"these are not at home: {away}")


def check_sweeps(world, since):
    """While no scheduler changes, a replica leaves a node that it has lent alone for a sweep.

    One that is fetched home early shows no loan, so a new term knows nothing of its sweep.
    """
    brought = {}
    for write in world.writes(since, [NODES]):
        if (lent := brought.pop(write.name, None)) and lent.author.link is write.author.link:
            stayed = write.author.sent - lent.author.sent
            require(stayed >= SWEEP - 1, "Patient", f"{describe(write)} {stayed:.1f} s after it was lent")
        if loan_of(write.after) and any(moves_in([write])):
            brought[write.name] = write


async def check_followed_once(world):
    """At rest the leader follows pods if there is a group, and nobody else does."""
    wanted, found = any(world.spec(name).get("group") for name in world.sources), 0
    for _ in range(3):  # At any one moment, a watch may be about to be renewed.
        found = max(found, sum(watch.collection == PODS for watch in world.api.watches))
        await asyncio.sleep(5)
    require(found == wanted, "Free", f"{found} watches follow pods")


def check_all_history(world):
    """`check_history` also finds any write to a pod."""
    check_history(world)
    check_handoff_history(world)
    past = _Past(world.settings)
    for change in world.api.history:
        for promise, problem in past.judge(change):
            require(not problem, promise, problem and f"{describe(change)} {problem}")
        past.note(change)
    for replica in () if world.settings.dry_run else world.replicas:  # A dry run takes no Lease.
        for time, path in replica.link.sent:
            if path in (PODS, VOLUMES, STORAGE_CLASSES):
                what = f"{replica.link.name} asks for {path} at {time:.3f}"
                require(time >= past.led.get(replica.link, math.inf), "Free", f"{what}, and has never led")
                require(path == PODS or time >= past.grouped, "Free", f"{what}, without a group")


class _Past:
    """A controller answers only for what it had been shown when its write left."""

    def __init__(self, settings):
        self.led = {}  # By link, since when.
        self.grouped = math.inf  # Since when there has been a group.
        self._settings = settings
        self._room = Room()
        self._specs, self._spec_versions = {}, {}  # A deleted Scheduler has a version, and no spec.
        self._marked = {}  # By key, each pod that was ever marked, and the version that ended its wait.
        self._created = {}  # By pod.
        self._releasing = {}  # By node, since when.
        self._abandoned = set()  # Nodes and owners that were parted without a handoff.

    def note(self, change):
        self._room.note(change)
        if change.collection == ROSTER:
            self._note_scheduler(change)
        elif change.collection == LEADER_LEASES and change.author:
            self.led.setdefault(change.author.link, change.author.sent)
        elif cluster_wide(change.collection) == PODS:
            key = f"{(change.after or change.before)['metadata']['namespace']}/{change.name}"
            self._created.setdefault(key, seconds(change))
            if (pod := self._room.waiting.get(key)) and pod.marked:
                self._marked[key] = pod, None
            elif key in self._marked and not self._marked[key][1]:
                self._marked[key] = self._marked[key][0], str(change.version)
        elif change.collection == NODES and change.author:
            if handoff_of(change.after) != handoff_of(change.before):
                self._releasing[change.name] = seconds(change)
            self._abandoned |= {(m.node, m.source) for m in moves_in([change]) if m.reason == ABANDONED}

    def _note_scheduler(self, change):
        spec = change.after and change.after["spec"]
        if spec != self._specs.pop(change.name, None):
            self._spec_versions[change.name] = []
        self._spec_versions[change.name].append(str(change.version))
        if spec is not None:
            self._specs[change.name] = spec
            self.grouped = min(self.grouped, seconds(change) if spec.get("group") else math.inf)

    def judge(self, change):
        if cluster_wide(change.collection) == PODS and change.before and change.after:
            if "nodeName" in change.after["spec"].keys() - change.before["spec"].keys():
                yield "Booked once", self._double_booked(change)
        elif change.collection == NODES and change.author:
            move = next(moves_in([change]), None)
            yield "Recorded", self._misrecorded(change, move)
            if move and move.source and move.reason != ABANDONED:
                yield "Held", self._held(change, move)
            if move and move.reason in (LENT, RETURNED):
                yield "Allowed", self._not_allowed(change, move)
                yield "Unforced", self._forced(change, move)
            if move and move.reason == LENT:
                yield "Still", self._useless(change, move)

    def _shown(self, change, *versions):
        link, sent = change.author
        return any(link.seen.get(version, math.inf) < sent - _REACTION for version in versions)

    def _double_booked(self, change):
        """A scheduler that comes back just as it is declared Inactive is promised nothing."""
        pod = self._room.pods[f"{change.after['metadata']['namespace']}/{change.name}"]
        node, servers = change.after["spec"]["nodeName"], self._serving(pod)
        if node not in self._room.nodes:
            return None
        if (owner := owner_of(self._room.nodes[node])) not in servers:
            excused = any((node, name) in self._abandoned for name in servers)
            return None if excused else f"onto {node}, which is {owner}'s by now"
        used = pod.cpu + sum(other.cpu for other in self._room.bound[node].values())
        excused = any(each == node for each, _ in self._abandoned)
        return f"and overcommits {node}" if used > self._room.capacity(node) and not excused else None

    def _serving(self, pod):
        return [name for name, spec in self._specs.items() if pod.scheduler in names_of(name, spec)]

    def _misrecorded(self, change, move):
        before, after = (annotations_of(body).get(LOAN) for body in (change.before, change.after))
        home, loan = loan_of(change.before).get("home"), loan_of(change.after)
        if move is None:
            return "and writes a loan without the owner" if after not in (None, before) else None
        if move.reason == RETURNED and move.target != home:
            return f"though its home is {home}"
        if move.reason != LENT or move.target == home:
            return after and "and leaves a loan on it"
        if not loan or after == before or loan["home"] == move.target:
            return f"and records the loan as {after}"
        if loan["home"] != (home or move.source) and self._is_settled(change, home, move.source):
            return f"and calls {loan['home']} its home"
        lasts = datetime.fromisoformat(loan["until"]) - datetime.fromisoformat(loan["since"])
        too_long = lasts.total_seconds() > max(self._settings.loan_duration, 60) + 1
        return f"for {lasts}" if too_long else None

    def _is_settled(self, change, home, source):
        """If not, the loan may have been forgotten, and its annotation not yet removed."""
        return home is None or (
            home in self._specs
            and self._specs[home].get("weight") != 0
            and self._specs[home].get("group") == self._specs.get(source, {}).get("group")
            and self._knows_schedulers(change)
        )

    def _knows_schedulers(self, change):
        return all(self._shown(change, *versions) for versions in self._spec_versions.values())

    def _not_allowed(self, change, move):
        if not self._knows_schedulers(change):
            return None
        if not may_own(self._specs, move.target, change.before):
            return "against a pin, a selector or a weight of 0"
        groups = {self._specs.get(name, {}).get("group") for name in (move.source, move.target)}
        return "outside a group" if move.reason == LENT and (len(groups) > 1 or None in groups) else None

    def _held(self, change, move):
        spec = self._specs.get(move.source, {})
        if not (spec.get("group") and self._shown(change, *self._spec_versions[move.source])):
            return None
        for pod, versions in self._room.holds(move.node):
            if move.source in self._serving(pod) and all(self._shown(change, each) for each in versions):
                return f"from under {pod.key}"
        return None

    def _forced(self, change, move):
        if mode_of(self._specs.get(move.source, {})) != "Drain" or not handoff_of(change.before):
            return None
        for key, pod in self._room.waiting.items():
            untried = not (pod.marked or pod.claims) and self._created[key] < self._releasing[move.node]
            if untried and move.source in self._serving(pod) and self._knows_schedulers(change):
                return f"though {key} may be on its way there"
        return None

    def _useless(self, change, move):
        """Some pod of the borrower must fit it, as far as the writer knew."""
        room, node = self._room, move.node
        others = [pod for pod in room.bound[node].values() if self._shown(change, pod.version)]
        names = names_of(move.target, self._specs.get(move.target, {}))
        for pod, ended in self._marked.values():
            waits = pod.scheduler in names and not (ended and self._shown(change, ended))
            bound_meanwhile = [other for other in others if other.key != pod.key]
            if waits and room.fits(
                pod._replace(claims=()) if ended else pod, node, survivors(pod, bound_meanwhile)
            ):
                return None
        return "though no waiting pod fits it"
