"""Changes to the schedulers that are only imagined."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import msgspec

from maintainer import SchedulerState
from shuffler.errors import InputError
from shuffler.objects import MOST_WEIGHT, Scheduler
from shuffler.policy.source import Policy
from shuffler.survey import Survey

_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


@dataclass(frozen=True)
class WhatIf:
    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    weights: Sequence[str] = ()  # Each is NAME=N.

    def apply(self, found: Survey, policy: Policy) -> tuple[Survey, list[str]]:
        """The cluster as it would be, and what has changed, in words."""
        schedulers, states, changes = dict(found.schedulers), dict(found.states), []
        for name in dict.fromkeys(self.remove):
            owners = (
                {machine.primary.owner or "" for machine in found.nodes.values()}
                if name not in states
                else ()
            )
            if name not in owners:
                require("scheduler", name, schedulers)
            schedulers.pop(name, None)
            states[name] = SchedulerState.INACTIVE
            changes.append(f"{name} is removed")
        for name in dict.fromkeys(self.add):
            if name in found.schedulers:
                raise InputError(f"there is a scheduler {name} already")
            if not _NAME.fullmatch(name):
                raise InputError(
                    f"{name!r:.80} cannot name a Scheduler: use lower-case letters, digits, - and ."
                )
            schedulers[name] = Scheduler(name).filled_from(policy.schedulers)
            states[name] = SchedulerState.UNKNOWN if schedulers[name].invalid else SchedulerState.ACTIVE
            changes.append(f"{name} joins")
        for text in self.weights:
            name, _, number = text.partition("=")
            if not re.fullmatch("[0-9]{1,5}", number) or int(number) > MOST_WEIGHT:
                raise InputError(
                    f"{text!r:.80} is not a weight; write it like batch=2, from 0 to {MOST_WEIGHT}"
                )
            old = schedulers[require("scheduler", name, schedulers)]
            schedulers[name] = msgspec.structs.replace(
                old, spec=msgspec.structs.replace(old.spec, weight=int(number))
            )
            if old.weight != int(number):
                changes.append(f"{name} gets weight {int(number)}")
        return replace(found, schedulers=schedulers, states=states), changes


def require(what: str, name: str, names: Collection[str]) -> str:
    """`name`, if it is one of `names`. Otherwise an error with the nearest."""
    if name in names:
        return name
    alike = sorted(other for other in names if name.lower() in other)[:3]
    nearest = alike or difflib.get_close_matches(name.lower()[:253], names, 3, cutoff=0.5)
    raise InputError(
        f"there is no {what} {name!r:.80}" + (f"; did you mean {' or '.join(nearest)}?" * bool(nearest))
    )
