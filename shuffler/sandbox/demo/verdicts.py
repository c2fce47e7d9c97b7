"""What each act of the group's story has shown, in words. An act that went otherwise than meant says so."""

from typing import NamedTuple

from shuffler.sandbox.demo.timeline import Timeline

_CLEARLY_FASTER = 3.0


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
    if (reached := len(timeline.schedulers)) > 1:
        faults.append(Verdict(f"The pods went to {reached} members, and not to one.", "red"))
    return faults or [Verdict("Every pod is bound.")]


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
    return faults
