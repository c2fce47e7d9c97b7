"""The members are read when something changes, and not in between. On virtual time."""

import asyncio
import math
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


class Scene:
    """The group `a`, whose members have just renewed their Leases and have nodes."""

    def __init__(self, world, names, get=no_such_lease):
        schedulers = {
            name: Scheduler(name, spec=SchedulerSpec(group="a", lease=LeaseReference("default", name)))
            for name in names
        }
        self._state = SimpleNamespace(
            settings=world.settings,
            changes=Broadcaster(),
            synced=True,
            schedulers=schedulers,
            states=dict.fromkeys(names, SchedulerState.ACTIVE),
            renewals={},
        )
        (groups := Groups()).update(schedulers.values())
        self.owners = set(names)
        self.members = Members(self._state, groups, SimpleNamespace(get=get), self.owners, lambda: None)
        for name in names:
            self.renew(name)

    def renew(self, name="a", duration=15):
        self._state.renewals[name] = Renewal(None, now(), now() + duration)
        self._state.changes.emit(LeaseRenewed(name))


@simulated(scheduler_timeout=60)
async def test_renewals_cost_no_reading_and_a_lapse_and_a_return_are_seen_on_time(world):
    scene = Scene(world, "a")
    members, renew = scene.members, scene.renew

    async def after(seconds):
        await asyncio.sleep(seconds)
        group = members.of("a")
        return group.members[0].live, group.names["a"]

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


@simulated(scheduler_timeout=20)
async def test_a_lease_that_cannot_be_read_delays_no_news_of_another_member(world):
    """Or else this replica would route by an older group than the others, for longer than they allow for."""

    async def hang(*_):
        await asyncio.Event().wait()

    async def after(seconds):
        await asyncio.sleep(seconds)
        group = scene.members.of("a")
        return {each.name for each in group.members if each.staying}, group.names["b"]

    scene = Scene(world, "abc", hang)
    running = asyncio.create_task(scene.members.run())
    for name in "bc":
        scene.renew(name, duration=-math.inf)  # Released.

    assert await after(16) == ({"a", "b", "c"}, Served.LATELY)
    scene.owners.remove("c")
    assert await after(0.2) == ({"a", "b"}, Served.LATELY)
    assert await after(4) == ({"a"}, Served.LONG_AGO)
    running.cancel()
