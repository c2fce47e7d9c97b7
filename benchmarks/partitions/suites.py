"""The scenarios that share one set of nodes, in the order in which they build on each other."""

from benchmarks.measuring.bench import Benches
from benchmarks.measuring.report import Row, table
from benchmarks.partitions import cold_start, new_node, rebalance, restart, status_updates

_SMALL_MIB = 85


async def cold_start_alone(benches: Benches) -> str:
    return table(await cold_start.measure(benches, _SMALL_MIB))


async def small(benches: Benches) -> str:
    rows = await cold_start.measure(benches, _SMALL_MIB)
    for scenario in (rebalance, new_node, status_updates):
        benches.progress(scenario.__name__)
        rows += await scenario.measure(benches)
    return table([*rows, _stall(benches)])


async def large(benches: Benches) -> str:
    rows = await cold_start.measure(benches, most_mib=200)
    return table([*rows, *await restart.measure(benches), _stall(benches)])


def _stall(benches: Benches) -> Row:
    name = f"The event loop's longest stall, in all runs on {benches.nodes:,} nodes"
    return Row(name, "ms", [1000 * benches.longest_stall], at_most=250)
