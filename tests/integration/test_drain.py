"""`Drain` keeps two real kube-schedulers from booking a node twice.

`python -m benchmarks double-booking` plays the same scenario with `Immediate`, where the fault shows.
"""

import pytest

from shuffler.api.objects import HandoffMode
from testbed.double_booking import CONTROLLER_FLAGS, join_during_backlog

MOVED = 12
# Some 150 on a quiet machine. Even this many take four times --drain-delay to bind.
REAL_BACKLOG = 8 * MOVED
# A busy machine may begin the handoff late. Every attempt must be safe, and one must meet a real backlog.
ATTEMPTS = 3


@pytest.mark.parametrize("marked", [False, True], ids=["new pods", "pods marked unschedulable"])
def test_a_scheduler_that_joins_during_a_backlog_overcommits_no_node(cluster, controller, marked):
    for _ in range(ATTEMPTS):
        shuffler = controller(*CONTROLLER_FLAGS)

        result = join_during_backlog(cluster.control_plane, HandoffMode.DRAIN, marked=marked, moved=MOVED)

        assert result.marked == (result.backlog if marked else 0)
        assert result.overcommitted == []
        assert result.newcomer_bound >= MOVED // 2
        assert cluster.sizes() == {"incumbent": MOVED, "newcomer": MOVED}
        if result.backlog >= REAL_BACKLOG:
            return
        shuffler.kill()
        cluster.reset()
    pytest.fail(f"the backlog was down to {result.backlog} when the handoff began, which proves too little")
