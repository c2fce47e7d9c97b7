"""What the controller keeps of objects that have changed or gone is bounded in bytes."""

import gc
import itertools
import tracemalloc
from asyncio import sleep
from pathlib import Path

import msgspec
import pytest

import shuffler
from shuffler.api import keys
from shuffler.api.objects import Kind
from shuffler.kube import node_status
from shuffler.plugins import Reads, Refuse
from tests.simulation.world import NODES, simulated

LARGE = "x" * 200 * 2**10
MIB = 2**20
NUMBERS = itertools.count()  # No two tests use one text, which a cache might have from before.


@pytest.fixture
def held():
    """Tells how many bytes that our own code allocated are still in use."""

    def measure():
        gc.collect()
        ours = tracemalloc.Filter(True, str(Path(shuffler.__file__).parent / "*"))
        return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([ours]).traces)

    tracemalloc.start()
    yield measure
    tracemalloc.stop()


async def rewrite(world, change, times):
    world.add_schedulers("a", "b")
    names = world.add_nodes(10)
    world.start()
    await sleep(10)
    for number in itertools.islice(NUMBERS, times):
        change(names[number % 10], f"{number}{LARGE}")
        await sleep(0.1)
    await sleep(10)
    assert set(world.sizes()) == {"a", "b"}
    for name in names:
        world.api.delete(NODES, name)
    await sleep(10)


@pytest.mark.parametrize("key", ["example.com/state", keys.PIN])
@simulated()
async def test_a_large_annotation_that_is_rewritten_is_not_kept(world, held, key):
    await rewrite(world, lambda name, text: world.annotate(NODES, name, key, text), 200)
    assert held() < 5 * MIB


def test_a_large_capacity_that_is_rewritten_is_not_kept(held):
    for number in range(200):
        body = {"metadata": {}, "status": {"capacity": {f"example.com/{number}{LARGE}": "1"}}}
        node_status.to_node(Kind.NODE, msgspec.convert(body, node_status.NodeBody))
    assert held() < 5 * MIB


class Quoting:
    """Its reason quotes the annotation, whose number says where the node goes."""

    async def reads(self, schedulers):
        return Reads(annotations=["example.com/state"])

    async def filter(self, node, scheduler):
        text = node.annotations.get("example.com/state", "0")
        number = int(text.partition("x")[0])
        return scheduler.name == "ab"[(number + number // 10) % 2] or Refuse(text)


@simulated(max_moves_per_second=1000)
async def test_decisions_and_the_history_of_moves_are_bounded_in_bytes(world, held):
    world.registry.plugins["Quoting"] = Quoting
    await rewrite(world, lambda name, text: world.annotate(NODES, name, "example.com/state", text), 250)
    assert len(world.writes()) > 200
    assert held() < 60 * MIB
