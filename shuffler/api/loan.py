"""The loan annotation, and the words in which loans and waiting pods are counted."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from shuffler.api import keys
from shuffler.api.objects import Kind, Node


class Loan(Struct, frozen=True, gc=False):
    """The borrower is the node's owner."""

    home: Annotated[str, Meta(min_length=1, max_length=253)]
    pod: Annotated[str, Meta(max_length=317)]  # namespace/name of one that it was lent for.
    since: Annotated[datetime, Meta(tz=True)]
    until: Annotated[datetime, Meta(tz=True)]

    @classmethod
    def of(cls, node: Node) -> Self | None:
        """None also if the annotation is garbage, or the node is at home."""
        if keys.LOAN not in node.annotations or node.kind is not Kind.NODE:
            return None
        try:
            loan = msgspec.json.decode(node.annotations[keys.LOAN], type=cls)
        except (msgspec.DecodeError, RecursionError):
            return None
        return loan if node.owner not in (None, loan.home) else None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class LoanResult(StrEnum):
    BOUND = "bound"  # A pod that had been waiting was bound to the node, or nominated for it.
    FAILED = "failed"  # Its pods still wait after a sweep.
    UNUSED = "unused"  # They went elsewhere, or were deleted.
    ABORTED = "aborted"  # The node never changed hands.
