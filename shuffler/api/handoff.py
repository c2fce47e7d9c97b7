"""The handoff annotation, and the answers to it. Both the controller and the schedulers read these."""

from enum import StrEnum
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from shuffler.api import keys
from shuffler.api.objects import Node


class Phase(StrEnum):
    OFFERED = "Offered"
    RELEASING = "Releasing"


class Outcome(StrEnum):
    """How a handoff ends. The first two change the owner."""

    COMMITTED = "committed"
    FORCED = "forced"
    HELD = "held"  # A pod of the old owner is on its way to the node.
    REFUSED = "refused"
    TIMEOUT = "timeout"
    ABORTED = "aborted"

    @property
    def commits(self) -> bool:
        return self in (Outcome.COMMITTED, Outcome.FORCED)


class Handoff(Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, Meta(min_length=1)]
    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")
    phase: Phase
    group: str = ""  # While Releasing: the group that the node leaves, and whose label is off.

    @classmethod
    def of(cls, node: Node) -> Self | None:
        """None also if the annotation is garbage, or is left over from before the node changed hands."""
        if keys.HANDOFF not in node.annotations:
            return None
        try:
            handoff = msgspec.json.decode(node.annotations[keys.HANDOFF], type=cls)
        except (msgspec.DecodeError, RecursionError):
            return None
        return handoff if handoff.source == node.owner != handoff.target else None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def answered(self, node: Node, answer: str) -> bool:
        """`answer` is an annotation's key. One that holds another handoff's id does not count."""
        return node.annotations.get(answer) == self.id
