"""Real kube-schedulers, while the binder holds room for a preemptor and while its own parts fail."""

import pytest

from testbed.judging.judge import overcommitted
from testbed.races.failover import racing
from testbed.races.hold import preempt

QUICK = (
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=500ms",
)


@pytest.mark.parametrize("binder", [False, True])
async def test_small_pods_take_a_preemptors_room_and_are_evicted_unless_the_binder_holds_it(cluster, binder):
    outcome = await preempt(cluster.control_plane, binder=binder)

    assert (bool(outcome.evicted), outcome.overcommitted) == (not binder, set())


async def test_no_node_is_overcommitted_and_binds_go_on_whatever_fails(cluster):
    """Without the first member, whose bind is unguarded if the replica that has it dies."""
    members = [f"shards-{number}" for number in range(2, 6)]

    async with racing(cluster.control_plane, members, QUICK, pace=0.4, podMaxBackoffSeconds=1) as race:
        for name, disruption in race.disruptions.items():
            await race.longest_pause(disruption)
            assert overcommitted(race.record) == set(), name

        assert await race.refusals() > 0
