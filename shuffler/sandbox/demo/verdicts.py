"""What each act of the group's story has shown, in words. An act that went otherwise than meant says so."""

from collections.abc import Mapping
from typing import NamedTuple

from shuffler.sandbox.demo.timeline import Timeline

_CLEARLY_FASTER = 3.0
_NO_WAIT = 2.0  # Seconds. A bind that is refused is tried again after one.


class Verdict(NamedTuple):
    words: str
    style: str = "green"


def one_scheduler(timeline: Timeline) -> list[Verdict]:
    if faults := _faults(timeline):
        return faults
    if timeline.pods_a_second > timeline.created_a_second / 2:
        return [Verdict("It kept up with much of the stream, so the extender was no great limit.", "yellow")]
    return [Verdict("It is safe, but it asks the extender about one pod at a time.")]


def unconfined(timeline: Timeline, one: Timeline) -> list[Verdict]:
    if count := timeline.last.overcommitted:
        race = Verdict(f"They raced for the same room. Nodes given more than they hold: {count}.", "red")
    else:
        race = Verdict("They could have raced for the same room, but this time they did not.", "yellow")
    return [_speed(timeline, one), race, *_unbound(timeline)]


def members(timeline: Timeline, one: Timeline, count: int) -> list[Verdict]:
    faults = _faults(timeline)
    if (reached := len(timeline.schedulers)) < count:
        faults.append(Verdict(f"The router gave pods to only {reached} of the {count} members.", "red"))
    return [
        _speed(timeline, one),
        *(faults or [Verdict("Every pod is bound, and no node is overcommitted.")]),
    ]


def uneven_demand(timeline: Timeline) -> list[Verdict]:
    faults = _faults(timeline)
    if (reached := len(timeline.schedulers)) != 1:
        return [*faults, Verdict(f"The pods went to {reached} members, and not to one.", "red")]
    (member,) = timeline.schedulers
    if elsewhere := timeline.last.bound - timeline.partitions[member]:
        placed = Verdict(f"{member} bound {elsewhere} of them on the other members' nodes.")
    else:
        placed = Verdict(f"{member} bound none of them on the other members' nodes.", "red")
    return [*(faults or [placed]), _wait(timeline)]


def high_priority(timeline: Timeline, free: Mapping[str, int]) -> list[Verdict]:
    """`free` has the pods for which each member's own nodes had room beforehand."""
    faults = _faults(timeline)
    if (room := sum(free[member] for member in timeline.schedulers)) >= timeline.pods:
        faults.append(Verdict(f"That proves little: their member's own nodes had room for {room}.", "yellow"))
    return [*(faults or [Verdict("Every pod is bound, and none was evicted to make room.")]), _wait(timeline)]


def _wait(timeline: Timeline) -> Verdict:
    words = f"The longest wait was {timeline.last.longest_wait:.1f}s"
    if count := timeline.last.unschedulable:
        return Verdict(f"This should not happen. Pods marked Unschedulable: {count}. {words}.", "red")
    if timeline.last.longest_wait > _NO_WAIT:
        return Verdict(f"{words}, which is too long. A busy machine can do that.", "yellow")
    return Verdict(f"No pod was marked Unschedulable. {words}.")


def _speed(timeline: Timeline, one: Timeline) -> Verdict:
    if not one.pods_a_second:
        return Verdict("One scheduler bound nothing, so there is no speed to compare with.", "yellow")
    ratio = round(timeline.pods_a_second / one.pods_a_second, 1)
    words = f"That is {ratio} times the speed of one scheduler"
    if ratio >= _CLEARLY_FASTER:
        return Verdict(f"{words}.")
    if timeline.created_a_second < _CLEARLY_FASTER * one.pods_a_second:
        cause = f"This machine created only {timeline.created_a_second:.0f} pods a second."
    else:
        cause = "A busy machine or a short stream can do that."
    return Verdict(f"{words}, short of four. {cause}", "yellow")


def _unbound(timeline: Timeline) -> list[Verdict]:
    count = timeline.pods - timeline.last.bound
    return [Verdict(f"The demo stopped waiting. Pods left unbound: {count}.", "red")] if count else []


def _faults(timeline: Timeline) -> list[Verdict]:
    faults = _unbound(timeline)
    if count := timeline.last.overcommitted:
        faults.append(Verdict(f"This should not happen. Nodes overcommitted: {count}.", "red"))
    if count := timeline.last.evicted:
        faults.append(Verdict(f"This should not happen. Pods evicted: {count}.", "red"))
    return faults
