"""Work that is shared among tasks is all done, or fails aloud."""

import asyncio

import pytest

from shuffler.runtime.supervision import for_each


def test_each_item_is_handled_once_and_only_so_many_at_a_time():
    running, widths, handled = set(), [], []

    async def handle(item):
        running.add(item)
        widths.append(len(running))
        await asyncio.sleep(0)
        running.remove(item)
        handled.append(item)

    asyncio.run(for_each(range(10), handle, at_once=3))
    assert (sorted(handled), max(widths)) == (list(range(10)), 3)


def test_an_item_is_not_dropped_silently_when_something_that_it_awaits_is_cancelled():
    async def handle(_):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    with pytest.raises(ExceptionGroup) as failure:
        asyncio.run(for_each([1], handle, at_once=2))
    assert failure.group_contains(RuntimeError, match="cancelled")
