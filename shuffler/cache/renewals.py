"""When a scheduler's Lease was last renewed, which shows its death long before its state does."""

import math
from datetime import datetime
from typing import Self

from msgspec import Struct

from shuffler.api.objects import Lease


class Renewal(Struct, frozen=True, gc=False):
    stamp: datetime | None  # By the holder's clock.
    at: float  # This and the next are by ours.
    lapses_at: float

    @classmethod
    def of(cls, lease: Lease, before: Self | None, time: float, wall_time: datetime) -> Self:
        """The holder's clock counts only at the first sight of a Lease."""
        if before:
            at = before.at if before.stamp == lease.renewed else time
        else:
            at = time - max((wall_time - (lease.renewed or wall_time)).total_seconds(), 0)
        return cls(lease.renewed, at, at + (lease.duration or math.inf) if lease.heartbeat else -math.inf)
