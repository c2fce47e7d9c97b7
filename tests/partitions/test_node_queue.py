"""The queue's guarantees, on virtual time."""

import asyncio

import pytest

from maintainer import EnqueueReason
from shuffler.partitions.node.queue import NodeQueue, NodeToBeProcessed
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

pytestmark = pytest.mark.looptime

NEW, ORPHAN, MISMATCH, NOT_ELIGIBLE, FAIRNESS = EnqueueReason


async def drain(queue):
    items = []
    while queue:
        items.append(await queue.get())
        queue.done(items[-1].name)
    return [(item.name, item.reason) for item in items]


async def work_for_ever(queue):
    while True:
        queue.done((await queue.get()).name)


async def test_a_name_is_held_once_and_nodes_out_of_service_go_first():
    queue = NodeQueue()
    for name, reason in [("a", FAIRNESS), ("b", FAIRNESS), ("c", MISMATCH), ("d", NEW), ("b", ORPHAN)]:
        queue.add(NodeToBeProcessed(name, reason))
    assert await drain(queue) == [("d", NEW), ("b", ORPHAN), ("c", MISMATCH), ("a", FAIRNESS)]


async def test_workers_that_never_wait_leave_the_event_loop_its_turns():
    queue, taken_per_turn = NodeQueue(), []
    for number in range(5000):
        queue.add(NodeToBeProcessed(str(number), NEW))
    workers = [asyncio.create_task(work_for_ever(queue)) for _ in range(16)]
    while before := len(queue):
        await asyncio.sleep(0)
        taken_per_turn.append(before - len(queue))
    for worker in workers:
        worker.cancel()
    assert max(taken_per_turn) <= 200


async def test_a_name_added_during_its_work_comes_again_afterwards():
    queue = NodeQueue()
    queue.add(NodeToBeProcessed("a", NEW))
    await queue.get()
    queue.add(NodeToBeProcessed("a", MISMATCH))
    second = asyncio.create_task(queue.get())
    await asyncio.sleep(60)
    assert not second.done()
    queue.done("a")
    assert await second == NodeToBeProcessed("a", MISMATCH)


async def test_only_moves_from_a_live_owner_are_throttled():
    queue, start = NodeQueue(max_moves_per_second=10), now()
    for number in range(101):
        queue.add(NodeToBeProcessed(f"orphan{number}", ORPHAN))
    await drain(queue)
    assert now() == start
    for number in range(101):
        queue.add(NodeToBeProcessed(f"n{number}", FAIRNESS))
    await drain(queue)
    assert now() - start == pytest.approx(10, abs=0.1)


async def test_a_new_node_overtakes_moves_that_wait_for_the_rate_limit():
    queue = NodeQueue(max_moves_per_second=0.01)
    for name in "ab":
        queue.add(NodeToBeProcessed(name, FAIRNESS))
    await queue.get()
    waiting = asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    queue.add(NodeToBeProcessed("new", NEW))
    assert (await asyncio.wait_for(waiting, 0.01)).name == "new"


async def test_backoff_grows_for_one_name_alone_and_an_event_does_not_cut_it_short():
    queue, bad, waits = NodeQueue(), NodeToBeProcessed("bad", NEW), []
    for failures in range(1, 13):
        start = now()
        queue.back_off("bad", PRODUCTION.backoff(Failure.ERROR, failures))
        queue.add(NodeToBeProcessed("good", NEW))
        queue.add(bad)
        assert await drain(queue) == [("good", NEW), ("bad", NEW)]
        waits.append(now() - start)
    assert waits[:10] == sorted(waits[:10])
    assert waits[0] <= 0.11
    assert 45 < waits[-1] <= 60.1


async def test_a_node_that_loses_its_owner_does_not_sit_out_the_backoff_of_a_denied_move():
    queue, start = NodeQueue(), now()
    queue.add(NodeToBeProcessed("a", FAIRNESS))
    queue.postpone("a", 100)
    queue.add(NodeToBeProcessed("a", ORPHAN))
    assert (await drain(queue), now()) == ([("a", ORPHAN)], start)
