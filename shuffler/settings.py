"""How the controller is to run. Each field is a flag of `shuffler run`, and times are in seconds."""

import math
from dataclasses import dataclass, fields

from shuffler.errors import InputError
from shuffler.units import NodeCount, format_duration

DEFAULT_TOLERANCE = NodeCount.parse("2%")
_DEFAULT_MAX_UNAVAILABLE = NodeCount.parse("10%")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    scheduler_timeout: float = 120.0
    require_heartbeat: bool = False
    settle: float = 1.0
    rebalance_delay: float = 0.0
    config: str | None = None
    tolerance: NodeCount | None = None  # None, or for `spread_by` empty, leaves it to the policy file.
    spread_by: tuple[str, ...] = ()
    concurrency: int = 16
    max_moves_per_second: float = 100.0  # `math.inf` for no limit.
    dry_run: bool = False
    watch_timeout: float = 120.0
    drain_delay: float = 2.0
    handoff_timeout: float = 30.0
    max_unavailable: NodeCount = _DEFAULT_MAX_UNAVAILABLE
    leader_elect: bool = True
    leader_elect_namespace: str | None = None  # None: the connection's.
    leader_elect_lease_duration: float = 15.0
    leader_elect_renew_deadline: float = 10.0
    leader_elect_retry_period: float = 2.0

    def __post_init__(self) -> None:
        ascending = (
            self.leader_elect_retry_period,
            self.leader_elect_renew_deadline,
            self.leader_elect_lease_duration,
        )
        if not 0 < ascending[0] < ascending[1] < ascending[2]:
            raise InputError(
                "--leader-elect-retry-period ({}), --leader-elect-renew-deadline ({}) and "
                "--leader-elect-lease-duration ({}) must each be longer than the one before, "
                "or two replicas could lead at once".format(*map(format_duration, ascending))
            )

    def as_flags(self) -> dict[str, str]:
        """As one would type them, without the dashes in front. Those that are unset are left out."""
        flags = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "max_moves_per_second":
                value = "unlimited" if value == math.inf else f"{value:g}"
            elif field.type is float:
                value = format_duration(value)
            elif field.type is bool:
                value = str(value).lower()
            elif isinstance(value, tuple):
                value = ",".join(value) or None
            if value is not None:
                flags[field.name.replace("_", "-")] = str(value)
        return flags
