"""How many nodes `Immediate` and `Drain` overcommit when they move while the old owner is binding pods."""

from collections.abc import Callable

from benchmarks.measuring.controller import Controller
from shuffler.api.objects import HandoffMode
from shuffler.errors import ShufflerError
from shuffler.kube.resources import LEASES, NODES, SCHEDULERS
from testbed.control_plane import ControlPlane
from testbed.double_booking import CONTROLLER_FLAGS, join_during_backlog
from testbed.programs import control_plane
from testbed.tables import markdown

MOVED = 50  # Also the old owner's binds a second, which is kube-scheduler's default.
_COLUMNS = (
    "Handoff",
    "Backlog",
    "Marked unschedulable",
    "Move took",
    "New owner's pods bound",
    "Nodes overcommitted",
)
_CASES = ((HandoffMode.IMMEDIATE, False), (HandoffMode.DRAIN, False), (HandoffMode.DRAIN, True))


def measure(progress: Callable[[str], None]) -> str:
    """`Immediate` must show the fault, or a clean `Drain` would prove nothing."""
    with control_plane() as plane:
        return markdown(_COLUMNS, [_row(plane, handoff, marked, progress) for handoff, marked in _CASES])


def _row(
    plane: ControlPlane, handoff: HandoffMode, marked: bool, progress: Callable[[str], None]
) -> list[str]:
    with Controller(plane, *CONTROLLER_FLAGS):
        result = join_during_backlog(plane, handoff, marked=marked, moved=MOVED)
    for resource in (NODES, SCHEDULERS, LEASES.within("kube-system")):
        plane.kubectl("delete", f"--raw={resource.path()}")

    count = len(result.overcommitted)
    summary = f"{handoff} overcommitted {count} nodes, with a backlog of {result.backlog} pods"
    if bool(count) != (handoff is HandoffMode.IMMEDIATE):
        raise ShufflerError(summary)
    progress(f"double-booking: {summary}")
    return [
        f"`{handoff}`",
        str(result.backlog),
        str(result.marked),
        f"{result.seconds:.1f} s",
        str(result.newcomer_bound),
        f"{count} of {MOVED}",
    ]
