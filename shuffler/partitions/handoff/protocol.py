"""The handoff as a state machine, without I/O or clocks.

    ──► Offered ──reserved──► Releasing ──released, or drained──► commit
           │ refused, timeout     │ held, timeout
           └───────► abort ◄──────┘

`Offered` is skipped unless the new owner acknowledges, and `Releasing` if there is nobody to wait for. Both
are skipped if nobody has to give the node up. If there is to be a drain, the pods are read before either.
"""

from enum import Enum, auto

from msgspec import Struct

from shuffler.api.handoff import Outcome, Phase
from shuffler.api.objects import HandoffMode


class Awaiting(Enum):
    ANSWER = auto()
    PODS = auto()  # To be read.
    DRAIN = auto()
    BUDGET = auto()  # Too much of the old owner's partition is Releasing already.


class Pods(Enum):
    """What the unbound pods of those who give up a node say of it. They are read only for a drain."""

    UNREAD = auto()
    UNREADABLE = auto()  # For `--handoff-timeout`.
    HEADED = auto()  # One of them is, for the node.
    CLEAR = auto()


class Situation(Struct, frozen=True):
    source: HandoffMode | None  # None: the node has no live owner, or a binder makes its consent needless.
    target: HandoffMode
    phase: Phase | None = None  # None: no handoff has begun.
    wanted: bool = True  # The move still stands: its target is Active, its source not Unknown, and no pause.
    reserved: bool = False
    refused: bool = False
    released: bool = False
    drained: Outcome | None = None  # How the wait for the pods has ended.
    timed_out: bool = False  # The phase has lasted for `--handoff-timeout`.
    budget: bool = True
    pods: Pods = Pods.CLEAR
    leaves_group: bool = False  # Then its members are drained, whatever `source` is.

    @property
    def drains(self) -> bool:
        return self.leaves_group or self.source is HandoffMode.DRAIN


def next_step(now: Situation) -> Phase | Outcome | Awaiting:
    """The phase to enter, the way to end, or what to wait for."""
    if not now.wanted:
        return Outcome.ABORTED
    if now.source is None and not now.leaves_group:
        return Outcome.COMMITTED
    if now.phase is Phase.RELEASING and now.target is HandoffMode.ACKNOWLEDGE and not now.reserved:
        return Outcome.ABORTED  # The new owner has changed its mode since, and must be asked first.
    if now.drains and now.pods is Pods.HEADED:
        return Outcome.HELD
    return _while_releasing(now) if now.phase is Phase.RELEASING else _before_releasing(now)


def _before_releasing(now: Situation) -> Phase | Outcome | Awaiting:
    if now.drains and (obstacle := _before_draining(now)):
        return obstacle
    if now.target is HandoffMode.ACKNOWLEDGE:
        if now.phase is None:
            return Phase.OFFERED
        if now.refused:
            return Outcome.REFUSED
        if not now.reserved:
            return Outcome.TIMEOUT if now.timed_out else Awaiting.ANSWER
    if now.source is HandoffMode.IMMEDIATE and not now.leaves_group:
        return Outcome.COMMITTED
    return Phase.RELEASING if now.budget else Awaiting.BUDGET


def _before_draining(now: Situation) -> Outcome | Awaiting | None:
    if now.pods is Pods.CLEAR or now.phase is Phase.OFFERED:  # They were read before the offer.
        return None
    return Awaiting.PODS if now.pods is Pods.UNREAD else Outcome.TIMEOUT


def _while_releasing(now: Situation) -> Outcome | Awaiting:
    ending = now.drained if now.drains else Outcome.COMMITTED
    if ending is None:
        return Awaiting.DRAIN
    if ending.commits and now.source is HandoffMode.ACKNOWLEDGE and not now.released:
        return Outcome.TIMEOUT if now.timed_out else Awaiting.ANSWER
    return ending
