"""The members are read when something changes, and not in between. On virtual time."""

import asyncio
from types import SimpleNamespace

from maintainer import SchedulerState
from shuffler.admission.groups import Groups
from shuffler.admission.router.members import Members
from shuffler.admission.router.rules import Served
from shuffler.api.objects import LeaseReference, Scheduler, SchedulerSpec
from shuffler.cache.changes import LeaseRenewed
from shuffler.cache.renewals import Renewal
from shuffler.runtime.broadcaster import Broadcaster
from shuffler.runtime.timing import now
from tests.simulation.world import simulated


async def no_such_lease(*_):
    return None


@simulated(scheduler_timeout=60)
async def test_renewals_cost_no_reading_and_a_lapse_and_a_return_are_seen_on_time(world):
    member = Scheduler("a", spec=SchedulerSpec(group="a", lease=LeaseReference("default", "a")))
    state = SimpleNamespace(
        settings=world.settings,
        changes=Broadcaster(),
        synced=True,
        schedulers={"a": member},
        states={"a": SchedulerState.ACTIVE},
        renewals={},
    )
    (groups := Groups()).update([member])
    members = Members(state, groups, SimpleNamespace(get=no_such_lease), {"a"}, lambda: None)

    def renew(duration=15):
        state.renewals["a"] = Renewal(None, now(), now() + duration)
        state.changes.emit(LeaseRenewed("a"))

    async def after(seconds):
        await asyncio.sleep(seconds)
        group = members.of("a")
        return group.members[0].live, group.names["a"]

    renew()
    running = asyncio.create_task(members.run())
    await asyncio.sleep(1)
    first = members.of("a")
    for _ in range(6):
        await asyncio.sleep(2)
        renew()
    assert members.of("a") is first

    assert await after(14.9) == (True, Served.NOW)
    assert await after(0.2) == (False, Served.LATELY)
    assert await after(59) == (False, Served.LATELY)
    assert await after(2) == (False, Served.LONG_AGO)
    renew()
    assert await after(0) == (True, Served.NOW)
    await asyncio.sleep(1)
    renew(duration=2)
    assert await after(2.1) == (False, Served.LATELY)
    running.cancel()
