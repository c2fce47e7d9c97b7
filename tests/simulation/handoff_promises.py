"""What handoffs and labels promise, judged like the rest from what the API stores."""

import json
import math

from shuffler.api import keys
from shuffler.kube.election import BINDER_LEASE_NAME
from tests.simulation import binder_lease
from tests.simulation.promises import describe, longest_lag, require, seconds
from tests.simulation.schedulers import annotations_of, group_of, handoff_of, label_of, mode_of
from tests.simulation.world import NODES, ROSTER, owner_of


def check_handed_over(world):
    """At rest nothing of any handoff is left, and each label is what its node's owner asks for."""
    for name, body in world.api.objects[NODES].items():
        left = annotations_of(body).keys() & {keys.HANDOFF, *keys.ANSWERS, keys.LOAN}
        require(not left, "Ended", f"{name} still has {sorted(left)}")
        owner = owner_of(body)
        wanted = owner if world.spec(owner).get("labelNodes") else None
        require(label_of(body) == wanted, "Labelled", f"{name} of {owner} has the label {label_of(body)}")
        group = group_of(body)
        require(
            group == world.spec(owner).get("group"), "Labelled", f"{name} of {owner} is in the group {group}"
        )


async def check_handoffs_end(world):
    """Those now under way end, however the schedulers behave. At worst they time out one after another."""

    def under_way():
        return {handoff["id"] for handoff in world.handoffs().values()}

    begun, settings = under_way(), world.settings
    within = 2 * longest_lag(settings) + (len(begun) + 1) * (settings.handoff_timeout + 10)
    await world.until(lambda: not begun & under_way(), within, "every handoff to end")


class HandoffHistory:
    def __init__(self, settings):
        self._settings = settings
        self._specs = {}  # By scheduler: its spec, None if it is gone, and the versions that have shown it.
        self._changed_at = {}  # By scheduler: when it last came, went or was edited.
        self._bare = set()
        self._binder_until = -math.inf  # When the binder's Lease lapses, by its last renewal.
        self._releasing = {}  # By node: the change that began the phase.
        self._sizes = {}  # By owner: the machines that it has ever had, which bounds any view of its size.
        self.judges = {
            "Released": self._not_released,
            "Reserved": self._not_reserved,
            "Available": self._over_budget,
            "Labelled": self._mislabelled,
        }

    def note(self, change):
        if change.collection == ROSTER:
            before, after = (body and body["spec"] for body in (change.before, change.after))
            if before != after:
                self._specs[change.name], self._changed_at[change.name] = (after, []), seconds(change)
            self._specs[change.name][1].append(str(change.version))
            self._bare.discard(change.name)
            if after is not None and "lease" not in after and "status" not in change.after:
                self._bare.add(change.name)
        elif change.name == BINDER_LEASE_NAME:
            if change.after and change.after["spec"]["holderIdentity"]:
                self._binder_until = seconds(change) + binder_lease.DURATION
        elif change.after and (owner := owner_of(change.after)):
            self._sizes.setdefault(owner, set()).add(change.name)
        if change.collection == NODES and (handoff := handoff_of(change.after)) != handoff_of(change.before):
            self._releasing.pop(change.name, None)
            if handoff.get("phase") == "Releasing":
                self._releasing[change.name] = change

    def _spec(self, name, change):
        """None if there is no such Scheduler, or the writer has not been shown its present spec."""
        (link, sent), (spec, versions) = change.author, self._specs.get(name, (None, ()))
        return spec if any(link.seen.get(version, math.inf) < sent for version in versions) else None

    def _lately_changed(self, name, change):
        return self._changed_at.get(name, -math.inf) > seconds(change) - longest_lag(self._settings)

    def _guarded(self, change):
        """The node stays in its group, and the writer may believe that a binder leads."""
        group = group_of(change.after)
        owner = self._spec(owner_of(change.before), change)
        led = seconds(change) < self._binder_until + longest_lag(self._settings)
        return led and group and owner.get("group") == group

    def _takes_from_live_owner(self, change):
        """Whether an owner that is called Inactive really is, `check_history` judges."""
        source = owner_of(change.before)
        if source == owner_of(change.after) or self._spec(source, change) is None or self._guarded(change):
            return False
        return json.loads(annotations_of(change.after)[keys.LAST_MOVE])["reason"] != "InactiveScheduler"

    def _not_released(self, change):
        if not self._takes_from_live_owner(change):
            return None
        mode, handoff = mode_of(self._spec(owner_of(change.before), change)), handoff_of(change.before)
        if mode == "Immediate":
            return None
        if handoff.get("phase") != "Releasing" or handoff["to"] != owner_of(change.after):
            return "without a Releasing phase"
        if mode == "Drain":
            waited = seconds(change) - seconds(self._releasing[change.name])
            return "before the drain delay was over" if waited < self._settings.drain_delay else None
        released = annotations_of(change.before).get(keys.RELEASED) == handoff["id"]
        return None if released else "though its owner had not released it"

    def _not_reserved(self, change):
        if not self._takes_from_live_owner(change):
            return None
        if mode_of(self._spec(owner_of(change.after), change) or {}) != "Acknowledge":
            return None
        reserved = annotations_of(change.before).get(keys.RESERVED, "") == handoff_of(change.before).get("id")
        return None if reserved else "though the new owner had not reserved it"

    def _over_budget(self, change):
        """A replica answers for the nodes that it has made Releasing, or has seen to be."""
        handoff, (link, sent) = handoff_of(change.after), change.author
        if handoff.get("phase") != "Releasing" or handoff == handoff_of(change.before):
            return None
        source = handoff["from"]
        others = [
            name
            for name, began in self._releasing.items()
            if owner_of(began.after) == source
            and began.author
            and (began.author.link is link or link.seen.get(str(began.version), math.inf) < sent)
        ]
        allowed = max(self._settings.max_unavailable.of(len(self._sizes[source])), 1)
        return f"while {others} were Releasing" if len(others) >= allowed else None

    def _mislabelled(self, change):
        owner, label = owner_of(change.after), label_of(change.after)
        if handoff_of(change.after).get("phase") == "Releasing":
            allowed = {None}
        elif (spec := self._spec(owner, change)) is None:
            allowed = {None, owner}
        else:
            allowed = {owner if spec.get("labelNodes") else None}
        return None if label in allowed else f"and leaves the label {label}"


def check_handoff_history(world, history=HandoffHistory):
    past = history(world.settings)
    for change in world.api.history:
        if change.author and change.collection == NODES:
            for promise, judge in past.judges.items():
                if problem := judge(change):
                    require(False, promise, f"{describe(change)} {problem}")
        past.note(change)
