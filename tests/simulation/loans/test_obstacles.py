"""Loans that cannot be made, and pods that cannot be read."""

from asyncio import sleep

import pytest

from shuffler.plugins import Refuse
from tests.simulation.loans.promises import LENT, RETURNED, SWEEP, check_followed_once
from tests.simulation.loans.room import CLAIMS, STORAGE_CLASSES, VOLUMES
from tests.simulation.loans.stage import GROUP, grouped
from tests.simulation.ordeal import REJECTIONS, reject_owners
from tests.simulation.schedulers import PODS
from tests.simulation.world import NODES, owner_of


class AllBut:
    def __init__(self, point, allowed):
        self._allowed = allowed
        setattr(self, point, self._answer)

    async def _answer(self, node, scheduler):
        return node.name in (self._allowed, "a-0") or scheduler.name != "a" or Refuse("it is needed at home")


@pytest.mark.parametrize("allowed", ["b-0", "b-2"])
@pytest.mark.parametrize("obstacle", ["filter", "reserve", "permit", "denied", "webhook down", "undone"])
@grouped()
async def test_another_node_is_tried_and_nothing_else_moves(group, obstacle, allowed):
    def may_store(old, new):
        return owner_of(old) == owner_of(new) or new["metadata"]["name"] == allowed

    if obstacle in ("filter", "reserve", "permit"):
        group.world.registry.plugins["AllBut"] = lambda: AllBut(obstacle, allowed)
    elif obstacle == "undone":
        group.api.admission = lambda old, new: new if may_store(old, new) else old
    else:
        reject_owners(group.world, lambda node, _: node != allowed, REJECTIONS[obstacle])
    await group.start_full(a=1, b=3)
    since = group.api.version
    assert await group.bound(group.add_pods("a"), within=120) == [allowed]
    await group.stays_still(SWEEP)
    assert group.trips() == [(allowed, "a", LENT)]
    assert (group.metric("rebalances_total"), group.balance_shown(since)) == (0, {"True"})


@grouped()
async def test_a_borrower_that_refuses_is_asked_ever_less_often_and_no_other_member_gets_the_node(group):
    group.world.modes["a"] = "Acknowledge"
    group.world.schedulers.refusing.add("a")
    await group.start_full(a=1, b=3, c=3)
    pods = group.add_pods("a")
    await sleep(600)
    assert not group.moves()
    assert 2 <= group.metric("handoffs_total", result="refused") <= 20
    assert (group.metric("rebalances_total"), group.world.balanced("a")["status"]) == (0, "True")
    group.world.schedulers.cooperate()
    await group.bound(pods, within=660)


@pytest.mark.parametrize("mute", ["b", "c"])
@grouped()
async def test_a_lender_that_never_releases_is_passed_over(group, mute):
    group.world.modes |= {"b": "Acknowledge", "c": "Acknowledge"}
    group.world.schedulers.mute.add(mute)
    await group.start_full(a=1, b=8, c=8)
    await group.bound(group.add_pods("a"), within=150)
    assert [move.source for move in group.moves()] == list({"b", "c"} - {mute})
    assert group.metric("rebalances_total") == 0


@pytest.mark.parametrize("stuck", ["b", "a"], ids=["loan", "return"])
@grouped(loan_duration=60, leader_elect_retry_period=8)
async def test_a_pod_that_is_never_tried_does_not_get_a_move_forced(group, stuck):
    """For fairness, a drain is forced once the pod has been unmarked for 15 minutes."""
    await group.start_full(a=1, b=1)
    if stuck == "a":
        await group.bound(group.add_pods("a"))
    group.members.idle.add(stuck)
    untried, moves = group.add_pods(stuck, cpu=1), len(group.moves())
    group.add_pods("a", int(stuck == "b"))
    await sleep(1500)
    assert (len(group.moves()), group.metric("handoffs_total", result="forced")) == (moves, 0)
    group.delete_pods(untried)
    await group.world.until(lambda: len(group.moves()) > moves, within=660)


@pytest.mark.parametrize(
    "kind", [PODS, CLAIMS, VOLUMES, STORAGE_CLASSES], ids=lambda path: path.split("/")[-1]
)
@grouped(loan_duration=60)
async def test_nothing_is_lent_or_returned_without_the_right_to_read(group, kind):
    group.world.modes |= {"a": "Acknowledge", "b": "Acknowledge"}
    await group.start_full(a=1, b=2)
    await group.bound(group.add_pods("a"))
    group.forbid(kind)
    await sleep(5)
    pods = group.add_pods("a")
    await group.stays_still(90)
    assert (group.loans_ready("a"), group.metric("loans_ready")) == (("False", "Forbidden"), 0)
    assert "pendingPods" not in group.status("a")

    group.add_node("new", cpus=1)
    await group.world.until(lambda: group.world.owners()["new"], within=5, what="the rest to go on")
    group.api.forbidden.clear()
    await group.bound(pods)
    assert (group.loans_ready("a"), group.metric("loans_ready")) == (("True", "Watching"), 1)
    assert RETURNED in [move.reason for move in group.moves()]


@grouped()
async def test_a_loan_under_way_is_not_committed_once_pods_cannot_be_watched(group):
    group.world.modes["b"] = "Acknowledge"
    group.world.schedulers.delays["b"] = 10
    await group.start_full(a=1, b=1)
    group.add_pods("a")
    await group.releasing()
    group.world.set_faults(lost_request=1, only=PODS)
    group.end_watches(PODS)
    await sleep(2 * SWEEP)
    assert (group.moves(), group.world.handoffs()) == ([], {})
    assert group.loans_ready("a") == ("False", "WatchFailing")


@grouped()
async def test_no_loan_is_planned_from_the_first_pages_of_a_list(group):
    """The waiting pod is on the first page, and the one that fills the lender's node is on the last."""
    group.set_up(a=1, b=1)
    await group.add_marked("a", 6, cpu=5, namespace="first")
    group.fill("a-0", namespace="first")
    await group.add_marked("a", namespace="first")
    group.fill("b-0", namespace="last")
    group.api.longest_page = 1
    group.world.set_faults(slow=1, only=PODS)
    group.world.start()
    await sleep(6)
    assert group.loans_ready("a") == ("Unknown", "Listing")
    await sleep(SWEEP)
    assert (group.loans_ready("a"), group.world.writes()) == (("True", "Watching"), [])


@grouped()
async def test_what_was_deleted_while_a_watch_was_down_is_forgotten(group):
    await group.start_full(a=1, b=2)
    busy = group.fill("b-0", "b-1")
    gone, _ = group.add_pods("a", 2)
    await sleep(5)
    group.forbid(PODS)
    group.delete_pods([gone, *busy])
    group.api.patch(NODES, "a-0", {"status": {"heartbeat": 1}}, "status")
    group.api.compact()
    await sleep(5)
    group.api.forbidden.clear()
    await sleep(SWEEP + 10)
    assert (len(group.moves()), group.status("a")["pendingPods"]) == (1, 0)


@grouped()
async def test_pods_are_followed_only_by_the_leader_and_only_while_there_is_a_group(group):
    def requests(replica):
        return [path for _, path in replica.link.sent if path in (PODS, CLAIMS, VOLUMES, STORAGE_CLASSES)]

    world = group.world
    group.add_member("a", group=None)
    group.add_node("a-0")
    await group.start()
    first, second = world.leader(), world.start()
    await sleep(SWEEP)
    assert requests(first) == []

    world.set_spec("a", group=GROUP)
    await check_followed_once(world)
    assert (len(set(requests(first))), requests(second)) == (4, [])
    assert group.metric("loans_ready", second) is None

    first.link.connect(False)
    await world.until(lambda: world.leader() is second)
    first.link.connect(True)
    await sleep(10)
    await check_followed_once(world)

    world.set_spec("a", group=None)
    await sleep(5)
    before = requests(first), requests(second)
    await check_followed_once(world)
    await sleep(world.settings.watch_timeout)
    assert (requests(first), requests(second)) == before


@grouped(dry_run=True)
async def test_a_dry_run_lends_nothing(group):
    group.set_up(a=1, b=1)
    group.world.start()
    group.fill("a-0")
    group.add_pods("a")
    await group.stays_still(2 * SWEEP)
