"""The controller's promises, judged from what the API stores and never from what a controller believes."""

import itertools
import json
import math
from collections import Counter, defaultdict
from fractions import Fraction

from shuffler.api import keys
from shuffler.kube.election import LEASE_NAME
from shuffler.kube.resources import EVENTS, NODE_PARTITIONS
from shuffler.runtime.timing import now
from tests.simulation.api import cluster_wide, merge
from tests.simulation.network import LONGEST_DELAY
from tests.simulation.schedulers import annotations_of, group_of, handoff_of
from tests.simulation.world import (
    CNRS,
    EPOCH,
    HEARTBEAT_LEASES,
    LEADER_LEASES,
    MACHINE_KINDS,
    NODES,
    ROSTER,
    owner_of,
)

_OURS = {
    "metadata": {
        "resourceVersion": None,
        "annotations": dict.fromkeys(keys.PROTOCOL_ANNOTATIONS),
        "labels": dict.fromkeys(keys.LABELS),
    }
}


class Violation(AssertionError):
    """A promise was broken."""


def require(holds, promise, detail):
    if not holds:
        raise Violation(f"{promise}: {detail}")


def seconds(change):
    return (change.time - EPOCH).total_seconds()


def longest_lag(settings):
    """The longest that a replica can believe an outdated cache: a silent watch, and a slow retry."""
    return settings.watch_timeout + 4 * LONGEST_DELAY


def longest_hold(settings):
    """The longest that a node without a live owner waits for a plan, as the docs give it."""
    return 10 * settings.settle + 2


def describe(change):
    before, after = (owner_of(body) if body else "-" for body in (change.before, change.after))
    who = change.author.link.name if change.author else "world"
    verb = "deletes" if change.after is None else "changes" if change.before else "creates"
    kind = change.collection.rpartition("/")[2]
    name = "" if kind == "events" else change.name  # Theirs are random.
    owners = f": {before} -> {after}" if change.collection in MACHINE_KINDS else ""
    if handoff := handoff_of(change.after):
        owners += f" ({handoff['phase']} to {handoff['to']})"  # Its id is random too.
    return f"{seconds(change):.3f} {who} {verb} {kind}/{name}{owners}"


def check_covered(world, promise="Covered"):
    owners, alive = world.owners(), world.alive()
    for kind in MACHINE_KINDS:
        for name, body in world.api.objects[kind].items():
            if name in owners and not owner_of(body) == owners[name] in alive:
                require(False, promise, f"{kind}/{name} has {owner_of(body)}, its machine {owners[name]}")


async def check_placed(world, but=()):
    """Each node that has no live owner now gets one soon, unless no write to it is let through."""

    def waiting():
        return {name for name, owner in world.owners().items() if owner not in world.alive()} - set(but)

    found, within = waiting(), longest_hold(world.settings) + 10
    deadline = now() + within
    await world.until(lambda: not found & waiting() or now() > deadline)
    require(not found & waiting(), "Placed", f"{sorted(found & waiting())} have waited for {within} s")


def check_fair(world, *, exact, promise="Fair"):
    """`exact` is for after a rebalance. Otherwise partitions may have drifted by the tolerance."""
    problem = unfairness(world, world.owners(), exact=exact)
    require(not problem, promise, problem)


def sizes_by_pool(world, owners):
    pools = defaultdict(lambda: Counter(dict.fromkeys(world.alive(), 0)))
    for name, pool in world.pools().items():
        pools[pool][owners[name]] += 1
    return pools


def unfairness(world, owners, *, exact):
    tolerance, pools = world.settings.tolerance, sizes_by_pool(world, owners)
    totals = Counter(dict.fromkeys(world.alive(), 0) | Counter(owners.values()))
    for pool, sizes in [(None, totals), *(pools.items() if len(pools) > 1 else ())]:
        share = Fraction(sizes.total(), len(sizes))
        for size in sizes.values():
            slack = 0 if exact else tolerance.of(share)
            if pool and not exact:
                slack = max(slack, 2) if size and tolerance.amount else 0
            if not math.floor(share) - slack <= size <= math.ceil(share) + slack:
                return f"sizes are {dict(sizes)}{f' in pool {pool}' if pool else ''}, and may be {slack} off"
    return None


def fewest_moves(world, owners=None):
    """To totals and pools within one node of each other, by trying every way to hand out the remainders."""
    owners, alive = owners or world.owners(), world.alive()
    most_kept = {(0,) * len(alive): 0}  # By how many remainders each scheduler has had.
    for sizes in sizes_by_pool(world, owners).values():
        share, remainder = divmod(sizes.total(), len(alive))
        before, most_kept = most_kept, defaultdict(int)
        for larger in itertools.combinations(alive, remainder):
            kept = sum(min(sizes[name], share + (name in larger)) for name in alive)
            for extras, so_far in before.items():
                after = tuple(extra + (name in larger) for extra, name in zip(extras, alive, strict=True))
                most_kept[after] = max(most_kept[after], so_far + kept)
    return len(owners) - max(kept for extras, kept in most_kept.items() if max(extras) - min(extras) <= 1)


def check_burst(world, since, before):
    """Nodes of one pool came without owners. `before` has all owners as they were then.

    If dealing them out evenly is fair enough, no node with a live owner moves. Otherwise no more do than
    an exact plan needs.
    """
    dealt, first, live = dict(before), dict(before), []
    for name in [name for name, owner in before.items() if owner is None]:
        in_pool, totals = sizes_by_pool(world, dealt)[world.pools()[name]], Counter(dealt.values())
        dealt[name] = min(world.alive(), key=lambda each: (in_pool[each], totals[each]))
    for write in world.writes(since):
        source, target = owner_of(write.before), owner_of(write.after)
        if source is None:
            first[write.name] = target
        elif source != target and (write.collection == NODES or write.name not in world.api.objects[NODES]):
            live += [describe(write)] if write.collection != CNRS else []
    most = fewest_moves(world, first) if unfairness(world, dealt, exact=False) else 0
    require(len(live) <= most, "Still", f"{most} nodes with a live owner had to move, but: {live}")


def check_still(world, since, moves, promise="Still"):
    """After version `since`, exactly so many machines were written, and no object twice in a phase."""
    writes = [write for write in world.writes(since) if not _unlabels_deleted_member(world, write)]
    once = len({(w.collection, w.name, handoff_of(w.after).get("phase")) for w in writes}) == len(writes)
    if not once or len({write.name for write in writes}) != moves:
        require(False, promise, f"{moves} moves were needed, but: {[describe(write) for write in writes]}")


def _unlabels_deleted_member(world, write):
    """Its node has to wait for the group's drain."""
    only_labels = annotations_of(write.before) == annotations_of(write.after)
    return only_labels and group_of(write.after) and owner_of(write.after) not in world.sources


def check_history(world):
    """Narrow and Careful, which every single write must keep, whatever was going wrong at the time."""
    past = _Past(world.settings)
    for change in world.api.history:
        if change.author and (problem := _not_narrow(change)):
            require(False, "Narrow", f"{describe(change)} {problem}")
        if change.author and change.collection in MACHINE_KINDS and (problem := past.not_careful(change)):
            require(False, "Careful", f"{describe(change)} {problem}")
        past.note(change)


def _not_narrow(change):
    if change.collection not in MACHINE_KINDS:
        ours = cluster_wide(change.collection) in (cluster_wide(EVENTS.path()), NODE_PARTITIONS.path())
        return None if ours or (change.collection, change.name) == (LEADER_LEASES, LEASE_NAME) else "at all"
    if not (change.before and change.after) or merge(change.before, _OURS) != merge(change.after, _OURS):
        return "and more than its own annotations"
    before, after = annotations_of(change.before), annotations_of(change.after)
    if any(after.get(answer) not in (None, before.get(answer)) for answer in keys.ANSWERS):
        return "and answers for a scheduler"
    if change.collection != NODES and change.before["metadata"].get("labels") != change.after["metadata"].get(
        "labels"
    ):
        return "and labels what is no Node"
    if (
        change.author.link.seen.get(change.before["metadata"]["resourceVersion"], math.inf)
        > change.author.sent
    ):
        return "over a change that it had not seen"
    return None


class _Past:
    """What had happened to schedulers and to the leader Lease before the write that is being judged."""

    def __init__(self, settings):
        self._settings = settings
        self._lag = longest_lag(settings)
        self._beats = defaultdict(list)
        self._schedulers = {}
        self._deleted_at = {}
        self._renewals = defaultdict(list)
        self._pauses = [(-math.inf, None)]

    def note(self, change):
        time = seconds(change)
        if change.collection == ROSTER:
            self._schedulers[change.name] = change.after
            if change.after is None:
                self._deleted_at[change.name] = time
            if not (change.before and change.after) or change.before["spec"] == change.after["spec"]:
                self._beats[change.name].append(time)
        elif change.collection == HEARTBEAT_LEASES:
            self._beats[change.name].append(time)
        elif change.collection == LEADER_LEASES and change.author:
            self._renewals[change.author.link].append(change.author.sent)
        elif (change.collection, change.name) == (LEADER_LEASES, LEASE_NAME):
            self._pauses.append((time, change.after["metadata"].get("annotations", {}).get(keys.PAUSED)))

    def not_careful(self, change):
        (link, sent), source, target = change.author, owner_of(change.before), owner_of(change.after)
        leading_since = sent - self._settings.leader_elect_renew_deadline
        if not any(leading_since < renewed <= sent for renewed in self._renewals[link]):
            return "without holding the Lease"
        pauses = {mode for time, mode in self._pauses if leading_since < time <= sent}
        pauses.add([mode for time, mode in self._pauses if time <= leading_since][-1])
        aborts = keys.HANDOFF in annotations_of(change.before).keys() - annotations_of(change.after).keys()
        if aborts and source == target:
            return None
        if pauses == {"all"}:
            return "while everything was paused"
        if target is None and source is not None:
            return "and so takes it out of service"
        if None not in pauses and handoff_of(change.after) not in ({}, handoff_of(change.before)):
            return "while moves were paused"
        before, after = (
            b["metadata"]["annotations"].get(keys.LAST_MOVE) for b in (change.before, change.after)
        )
        if before == after:  # A phase, a label, or an NMNode or CNR that follows its Node.
            return None
        if source and None not in pauses:
            return "while moves were paused"
        record = json.loads(after)
        if "its NMNode" not in record["cause"] and not self._lately_alive(target, sent):
            return f"though {target} had long shown no sign of life"
        if record["reason"] == "InactiveScheduler" and not self._lately_dead(source, sent):
            return f"though {source} had not been silent for the timeout"
        return None

    def _bare(self, name):
        body = self._schedulers.get(name)
        return bool(body) and "lease" not in body["spec"] and "status" not in body

    def _lately_alive(self, name, time):
        since = time - self._lag - self._settings.scheduler_timeout
        return self._bare(name) or any(beat > since for beat in self._beats[name])

    def _lately_dead(self, name, time):
        since = time - self._lag
        if not self._schedulers.get(name) or self._deleted_at.get(name, -math.inf) > since:
            return True
        gaps = itertools.pairwise([-math.inf, *self._beats[name], *([] if self._bare(name) else [time])])
        return any(end > since and end - start >= self._settings.scheduler_timeout for start, end in gaps)
