"""Whether a scheduler may be drained, and the one write that does it."""

from collections.abc import Mapping
from functools import partial

from maintainer import SchedulerState
from shuffler.admin.commands import is_generated
from shuffler.admin.group_config import member_number
from shuffler.api.groups import first_member_first
from shuffler.api.objects import Scheduler
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.client import Client, retry_when_busy
from shuffler.kube.resources import SCHEDULERS
from shuffler.partitions.planning.rules import States
from shuffler.spelling import did_you_mean

_MOST_NAMED = 10


def members_with(scheduler: Scheduler, schedulers: Mapping[str, Scheduler]) -> list[Scheduler]:
    """Its group, with the first member first. Outside a group, itself alone."""
    if not (group := scheduler.spec.group):
        return [scheduler]
    others = [each for each in schedulers.values() if each.spec.group == group and not each.deleting]
    members = {each.name: each for each in (*others, scheduler)}
    return first_member_first(members.values())


def check(name: str, schedulers: Mapping[str, Scheduler], states: States, *, has_nodes: bool) -> Scheduler:
    if (scheduler := schedulers.get(name)) is None:
        hint = did_you_mean(name, schedulers) or "; `shuffler status` lists them"
        raise InputError(f"there is no Scheduler {name!r}{hint}")
    first, *others = members_with(scheduler, schedulers)
    if first is not scheduler and is_generated(scheduler):  # A group may be made of several numbered sets.
        others = [each for each in others if (member_number(name, each.name) or 0) > 1]
        first = scheduler
    if first is scheduler and others:
        names = ", ".join(each.name for each in others[:_MOST_NAMED]) + ", ..." * (len(others) > _MOST_NAMED)
        raise ShufflerError(
            f"{name} is the first member of the group {scheduler.spec.group}, which adopts the others' pods "
            f"and so goes last; first remove {names}"
        )
    has_taker = any(
        each is not scheduler and not each.draining and states[each.name] is not SchedulerState.INACTIVE
        for each in schedulers.values()
    )
    if has_nodes and not has_taker and not scheduler.draining:
        raise ShufflerError(
            f"no other live scheduler could take the nodes of {name}, so it would never be drained; "
            "start another first, or delete this one without a drain"
        )
    return scheduler


async def set_weight_to_zero(client: Client, name: str) -> None:
    stored = await retry_when_busy(partial(client.patch, SCHEDULERS, name, {"spec": {"weight": 0}}))
    if stored.spec.weight != 0:
        raise ShufflerError(
            f"the API server did not keep spec.weight of {name}, as with Gödel's Scheduler CRD; "
            f"set schedulers.{name}.weight to 0 in the policy file, and then run this again"
        )
