"""The four states of a scheduler, and the facts that they are judged from."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class SchedulerState(StrEnum):
    ACTIVE = "Active"  # Keeps its nodes and gets more.
    UNKNOWN = "Unknown"  # Keeps its nodes, frozen and outside the plan.
    DRAINING = "Draining"  # Gives its nodes up.
    INACTIVE = "Inactive"  # Has lost its nodes.


class SchedulerReport(Struct, frozen=True):
    """What a Scheduler object, and its Lease if it names one, say at present."""

    heartbeat: datetime | None = None
    lease: str | None = None  # The Lease that `heartbeat` comes from. None: it comes from the status.
    audible: bool = True  # False while that Lease cannot be read.
    draining: bool = False
    problem: str | None = None  # Why the spec is invalid.

    @property
    def bare(self) -> bool:
        return self.heartbeat is None and self.lease is None

    @property
    def state_while_beating(self) -> SchedulerState:
        if self.problem:
            return SchedulerState.UNKNOWN
        return SchedulerState.DRAINING if self.draining else SchedulerState.ACTIVE


def state_by_age(
    report: SchedulerReport, wall_time: datetime, timeout: float, *, require_heartbeat: bool = False
) -> SchedulerState:
    """The best guess from a single look, for whoever cannot wait to see a heartbeat change."""
    if report.bare and not require_heartbeat:
        return report.state_while_beating
    if report.heartbeat is None:
        return SchedulerState.UNKNOWN
    age = (wall_time - report.heartbeat).total_seconds()
    if age >= timeout:
        return SchedulerState.INACTIVE
    return report.state_while_beating if abs(age) < timeout / 2 else SchedulerState.UNKNOWN
