"""What a move within a group promises, and a move out of one."""

from tests.simulation.handoff_promises import HandoffHistory
from tests.simulation.promises import describe, require, seconds
from tests.simulation.schedulers import PODS, group_of, handoff_of, label_of, mode_of
from tests.simulation.world import NODES, owner_of


def check_one_write(world, since):
    """Since that version a binder has led, and no Scheduler has changed its group."""
    for write in world.writes(since, [NODES]):
        if (handoff := handoff_of(write.after)) and group_of(write.before):
            within = group_of(write.before) == world.spec(handoff["to"]).get("group")
            require(not within, "One write", f"{describe(write)} within {group_of(write.before)}")


class GroupHistory(HandoffHistory):
    def __init__(self, settings):
        super().__init__(settings)
        self._untried = {}  # By pod: the change that created it, while it is neither bound nor marked.
        self.judges |= {"Kept": self._takes_label_needlessly, "Drained": self._not_drained}

    def note(self, change):
        super().note(change)
        if change.collection == PODS:
            self._untried.pop(change.name, None)
            if change.before is None and "status" not in change.after:
                self._untried[change.name] = change

    def _group(self, name, change):
        return (self._spec(name, change) or {}).get("group")

    def _takes_label_needlessly(self, change):
        """A node whose owner is gone has the group of its label, for as long as that has a member."""
        group, owner = group_of(change.before), owner_of(change.before)
        if group in (None, group_of(change.after)) or owner is None or "group" in handoff_of(change.before):
            return None
        target = handoff_of(change.after).get("to", owner_of(change.after))
        gone = self._specs.get(owner, (None,))[0] is None and not self._lately_changed(owner, change)
        stays = target == owner or self._group(target, change) == group
        has_member = any(self._group(name, change) == group for name in self._specs)
        if stays and has_member and (gone or self._group(owner, change) == group):
            return f"and takes it from the group {group}"
        return None

    def _not_drained(self, change):
        handoff, source, target = handoff_of(change.before), owner_of(change.before), owner_of(change.after)
        group = handoff.get("group", group_of(change.before))
        if source in (None, target) or not group or self._spec(target, change) is None:
            return None
        began = self._releasing.get(change.name)
        writes = [change, began] if began and began.author else [change]
        members = [name for name in self._specs if all(self._drains(name, group, each) for each in writes)]
        if self._group(target, change) == group or not members:
            return None
        if not began or (label_of(began.after), group_of(began.after)) != (None, None):
            return f"though the group {group} still saw it"
        if seconds(change) - seconds(began) < self._settings.drain_delay:
            return "before the drain delay was over"
        for name, created in self._untried.items():
            if created.version < began.version and created.after["spec"]["schedulerName"] in members:
                return f"though {name} may be on its way there"
        return None

    def _drains(self, name, group, change):
        """Only a bare Scheduler is live in every replica's eyes."""
        spec = self._spec(name, change) or {}
        return spec.get("group") == group and mode_of(spec) == "Drain" and name in self._bare
