"""Who paused the controller, when and why. It lies beside the pause on the leader Lease."""

from datetime import datetime
from typing import Self

import msgspec
from msgspec import Struct

from shuffler.api import keys
from shuffler.api.objects import Lease
from shuffler.units import format_time

LONGEST_REASON = 500


class PauseNote(Struct, frozen=True, omit_defaults=True):
    """It is the word of whoever wrote it. The audit log is the proof."""

    by: str = ""
    time: datetime | None = None
    reason: str = ""

    @classmethod
    def of(cls, lease: Lease | None) -> Self | None:
        if lease is None or lease.pause is None:
            return None
        try:
            return msgspec.json.decode(lease.annotations.get(keys.PAUSE_NOTE, ""), type=cls)
        except (msgspec.DecodeError, RecursionError):
            return None

    def __str__(self) -> str:
        by, at = f" by {self.by}" if self.by else "", f" at {format_time(self.time)}" if self.time else ""
        return f"Paused{by}{at}: {self.reason or 'no reason was given'}"
