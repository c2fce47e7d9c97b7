"""The handoff as a state machine, without I/O or clocks.

    ──► Offered ──reserved──► Releasing ──released, or drained──► commit
           │ refused, timeout     │ held, timeout
           └───────► abort ◄──────┘

`Offered` is skipped unless the new owner acknowledges, and `Releasing` if the old one is `Immediate`.
Both are skipped if the old owner is not live. A `Drain` owner's pods are read before either begins.
"""

from enum import Enum, auto

from msgspec import Struct

from shuffler.api.handoff import Outcome, Phase
from shuffler.api.objects import HandoffMode


class Awaiting(Enum):
    ANSWER = auto()
    PODS = auto()  # The old owner's, to be read.
    DRAIN = auto()
    DEMAND = auto()  # The pods of a loan have gone or no longer fit. The next plan keeps it or calls it off.
    BUDGET = auto()  # Too much of the old owner's partition is Releasing already.


class Pods(Enum):
    """What the old owner's unbound pods say of a node. They are read for `Drain`, or watched in a group."""

    UNREAD = auto()
    UNREADABLE = auto()  # For `--handoff-timeout`.
    HOLDING = auto()
    CLEAR = auto()


class Situation(Struct, frozen=True):
    source: HandoffMode | None  # None: the node has no live owner.
    target: HandoffMode
    phase: Phase | None = None  # None: no handoff has begun.
    wanted: bool = True  # The move still stands: its target is Active, its source not Unknown, and no pause.
    reserved: bool = False
    refused: bool = False
    released: bool = False
    drained: Outcome | None = None  # How the wait for the old owner's pods has ended.
    timed_out: bool = False  # The phase has lasted for `--handoff-timeout`.
    budget: bool = True
    pods: Pods = Pods.CLEAR
    of_loan: bool = False  # A loan or a return, which is never forced.
    needed: bool = True  # False: it is a loan, and none of its pods still waits and fits.


def next_step(now: Situation) -> Phase | Outcome | Awaiting:
    """The phase to enter, the way to end, or what to wait for."""
    if not now.wanted:
        return Outcome.ABORTED
    if now.source is None:
        return Outcome.COMMITTED
    if now.phase is Phase.RELEASING and now.target is HandoffMode.ACKNOWLEDGE and not now.reserved:
        return Outcome.ABORTED  # The new owner has changed its mode since, and must be asked first.
    if now.pods is Pods.HOLDING:
        return Outcome.HELD
    step = _while_releasing(now) if now.phase is Phase.RELEASING else _before_releasing(now)
    if step is Outcome.FORCED and now.of_loan:
        return Outcome.TIMEOUT
    if not now.needed and (step is Outcome.COMMITTED or isinstance(step, Phase)):
        return Outcome.ABORTED if now.phase and now.timed_out else Awaiting.DEMAND  # Plans may be held up.
    return step


def _before_releasing(now: Situation) -> Phase | Outcome | Awaiting:
    if now.source is HandoffMode.DRAIN and (obstacle := _before_draining(now)):
        return obstacle
    if now.target is HandoffMode.ACKNOWLEDGE:
        if now.phase is None:
            return Phase.OFFERED
        if now.refused:
            return Outcome.REFUSED
        if not now.reserved:
            return Outcome.TIMEOUT if now.timed_out else Awaiting.ANSWER
    if now.source is HandoffMode.IMMEDIATE:
        return Outcome.COMMITTED
    return Phase.RELEASING if now.budget else Awaiting.BUDGET


def _before_draining(now: Situation) -> Outcome | Awaiting | None:
    if now.pods is Pods.CLEAR or now.phase is Phase.OFFERED:  # They were read before the offer.
        return None
    return Awaiting.PODS if now.pods is Pods.UNREAD else Outcome.TIMEOUT


def _while_releasing(now: Situation) -> Outcome | Awaiting:
    if now.source is HandoffMode.DRAIN:
        return now.drained or Awaiting.DRAIN
    if now.source is HandoffMode.IMMEDIATE or now.released:
        return Outcome.COMMITTED
    return Outcome.TIMEOUT if now.timed_out else Awaiting.ANSWER
