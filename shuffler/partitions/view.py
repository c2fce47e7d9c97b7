"""All that reporting and the page can see of the partitions. Nothing here can change them."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from maintainer import LedgerView
from shuffler.plugins.framework import Decision


class Rejection(NamedTuple):
    """Of a node that needs a write, which keeps being rejected."""

    answer: str  # The API server's last.
    since: float
    lasting: bool = False  # It has gone on for long while other nodes moved, so it is no outage.


class RebalanceStatus(NamedTuple):
    cause: str | None  # Of an exact plan that is due.
    moves_valid: bool  # The pending moves may be written, and single nodes placed.
    settled: bool  # No exact plan is being made, or waits to be.
    classified: bool  # The nodes' classes are those of the present policy and schedulers.
    waiting_for_plugins: bool  # The last exact plan had to leave nodes out, and cannot be made again yet.


class PartitionsView(Protocol):
    @property
    def ledger(self) -> LedgerView: ...

    @property
    def rejections(self) -> Mapping[str, Rejection]: ...

    def status(self) -> RebalanceStatus: ...

    def stranded(self) -> set[str]:
        """The nodes that must leave and cannot be written."""

    def decision(self, name: str) -> Decision | None:
        """The plugins' last one about a node, if it is still at hand."""
