"""What it takes to get from the Schedulers that a cluster has to the members that are wanted."""

from collections.abc import Collection, Iterator

from shuffler.admin.commands import MANAGED_BY, Commands, is_helms, with_commands
from shuffler.admin.group_config import MOST_MEMBERS, GroupConfig, member_name, member_number
from shuffler.api.objects import Scheduler
from shuffler.errors import InputError


class Resizing:
    def __init__(self, wanted: GroupConfig, schedulers: Collection[Scheduler]) -> None:
        self._wanted = wanted
        self._present = {each.name: each for each in schedulers}
        first = self._present.get(wanted.template.name)
        self._adopted = (first.spec.adopts or ()) if first else ()
        self._groups = {wanted.group, first.spec.group if first else None} - {None}  # It may be changing.
        members = [each for each in schedulers if each.spec.group in self._groups]
        numbers = {member_number(wanted.template.name, each.name) or 0: each for each in members}
        self._retiring = {number: numbers[number] for number in sorted(numbers) if number > wanted.members}

    def retired(self) -> list[str]:
        """The names to adopt. A gap below the highest member is one that has been deleted already."""
        below = range(self._wanted.members + 1, min(max(self._retiring, default=0), MOST_MEMBERS))
        gaps = [member_name(self._wanted.template.name, number) for number in below]
        return [
            *self._adopted,
            *(name for each in self._retiring.values() for name in each.scheduler_names),
            *(name for name in gaps if name not in self._present),
        ]

    def check(self) -> None:
        """Applying over the chart's objects would drop its values, and fail its next upgrade."""
        for each in filter(is_helms, filter(None, map(self._present.get, self._wanted.names))):
            raise InputError(
                f"Helm manages {each.name}; change the chart's value `groups` instead, or if Helm no longer "
                f"does, remove the Scheduler's label {MANAGED_BY}"
            )

    def advice(self, commands: Commands) -> Iterator[str]:
        """What applying the objects does not do, or does unasked."""
        wanted, first = self._wanted, self._wanted.template.name
        for each in filter(None, map(self._present.get, wanted.names)):
            if each.spec.weight == 0:
                text = f"{each.name} has weight 0, and applying this does not change that. To give it nodes:"
                yield with_commands(text, commands.set_weight(each.name))
            if each.spec.group != wanted.group:
                now = f"the group {each.spec.group}" if each.spec.group else "no group"
                yield f"{each.name} exists, in {now}. This replaces it with a member of {wanted.group}."
        for each in filter(None, map(self._present.get, wanted.retired)):
            if not (each.draining or each in self._retiring.values()):
                yield f"{each.name} is a Scheduler too. If it runs, two schedulers will serve that name."
        if not self._serves_group_name():
            yield (
                f"No scheduler is named {wanted.group}, so a pod that names the group stays Pending if the "
                f"router misses it. Pass --adopt {wanted.group} to have {first} serve those."
            )
        if wanted.group != first:
            yield (
                f"The binder's webhooks know members by name. Add {first}: {wanted.group} to the "
                "router's firstMembers, or they can race while the binder is away."
            )
        if returned := [name for name in self._adopted if name in wanted.names]:
            yield f"{first} gives up the adopted names that are members again: {', '.join(returned)}."
        if retiring := list(self._retiring.values()):
            yield with_commands(
                f"{first} adopts {', '.join(each.name for each in retiring)}. "
                "`kubectl apply` deletes nothing, so run this afterwards:",
                commands.wait_for_rollout(first, wanted.template.namespace),
                *(commands.drain(each.name) for each in reversed(retiring)),
                *commands.delete(retiring),
            )

    def _serves_group_name(self) -> bool:
        """Whether a pod that names the group is scheduled even if it is not routed."""
        others = [each for each in self._present.values() if each.name not in self._wanted.names]
        served = {
            "default-scheduler",
            *self._wanted.names,
            *self._wanted.retired,
            *self._adopted,
            *(name for each in others for name in each.scheduler_names),
        }
        return self._wanted.group in served
