"""What following a large cluster's unbound pods costs the controller, against the same with no group."""

import asyncio
from dataclasses import dataclass

from benchmarks.measuring.bench import Bench, Benches
from benchmarks.measuring.controller import Controller, Usage, forget_stalls, longest_stall
from benchmarks.measuring.pods.population import MEMBERS, PODS_PER_NODE
from benchmarks.measuring.pods.samples import take_samples
from benchmarks.measuring.pods.stand_in import StandIn, standing_in
from benchmarks.measuring.report import Row, table
from shuffler.errors import ShufflerError

_RATE = 1000
_SECONDS = 9
_WAITING = 1000
_IDLE_SECONDS = 3
_READING_THE_REST = 0.5  # Seconds, for what the sockets hold.
_MOST_MIB = 150


@dataclass(frozen=True)
class _Memory:
    resident: float
    peak: float


@dataclass(frozen=True)
class _Run:
    alone: _Memory  # With no group.
    requests_alone: int
    listed: _Memory
    listed_again: _Memory
    ready: Usage
    share: float
    shown: float  # The part of the events that the controller is sent.
    share_while_waiting: float
    stall: float


async def measure(benches: Benches) -> str:
    pods, runs = PODS_PER_NODE * benches.nodes, []
    for number in range(1, benches.runs + 1):
        benches.progress(f"Run {number} of {benches.runs}")
        async with benches.fair() as bench:
            samples = await take_samples(bench.cluster.session)
            async with standing_in(bench.plane, samples, bench.nodes, pods) as stand_in:
                runs.append(await _run(bench, stand_in))
                counts = await stand_in.counts()
            await bench.verify(bench.schedulers, bench.nodes)
    size = counts.listed_bytes / counts.listed_pods / 1000
    return (
        f"- {benches.nodes:,} nodes on a real API server. **The {pods:,} pods are not on it:** "
        "another process stands in for their list and watch, and passes all other requests on. It makes them "
        f"from pods that the real server returned, {size:.1f} kB on average.\n\n"
        f"{table(_rows(runs))}"
    )


async def _run(bench: Bench, stand_in: StandIn) -> _Run:
    flag = f"--kubeconfig={stand_in.kubeconfig}"
    before = await stand_in.counts()
    with Controller(bench.plane, flag) as controller:
        await controller.wait_until_at_rest()
        alone = await _memory(controller)
    requests_alone = (await stand_in.counts()).requests - before.requests

    await bench.cluster.set_group(MEMBERS, MEMBERS[0])
    with Controller(bench.plane) as controller:  # Each node gets the group's label, which is not measured.
        await controller.wait_for_writes(bench.nodes)
    await stand_in.set_waiting(0)
    forget_stalls(bench.plane)
    with Controller(bench.plane, flag) as controller:
        await _until_listed(controller, stand_in)
        ready = controller.usage()
        listed = await _memory(controller)
        share = await _share_of_a_core(controller, stand_in)
        shown = ((await stand_in.counts()).sent_events - before.sent_events) / (_RATE * _SECONDS)

        await stand_in.set_waiting(_WAITING)
        await controller.wait_until_pending(_WAITING)
        share_while_waiting = await _share_of_a_core(controller, stand_in)

        await stand_in.expire()
        await _until_listed(controller, stand_in)
        await controller.wait_until_pending(_WAITING)
        listed_again = await _memory(controller)
    stall = longest_stall(bench.plane)
    return _Run(alone, requests_alone, listed, listed_again, ready, share, shown, share_while_waiting, stall)


async def _until_listed(controller: Controller, stand_in: StandIn) -> None:
    """Call it as the list is about to begin."""
    before = await stand_in.counts()
    await stand_in.until(lambda counts: counts.watches > before.watches, "a list of the pods")
    await controller.wait_until_at_rest()


async def _memory(controller: Controller) -> _Memory:
    await asyncio.sleep(_IDLE_SECONDS)
    return _Memory((await controller.footprint()).resident_mib, controller.usage().peak_mib)


async def _share_of_a_core(controller: Controller, stand_in: StandIn) -> float:
    """CPU time over the time that the events are spread over, so that falling behind saves nothing."""
    before = controller.usage()
    seconds = await stand_in.churn(_RATE, _SECONDS) / _RATE
    if controller.usage().seconds - before.seconds > 1.05 * seconds:
        raise ShufflerError(f"the stand-in could not make {_RATE:,} events a second; is the machine busy?")
    await stand_in.until(lambda counts: not counts.unsent_events, "the controller to take the events")
    await asyncio.sleep(_READING_THE_REST)
    return 100 * (controller.usage().cpu_seconds - before.cpu_seconds) / seconds


def _rows(runs: list[_Run]) -> list[Row]:
    def more(name: str, values: list[float]) -> Row:
        return Row(name, "MiB", values, at_most=_MOST_MIB)

    events = f"{_RATE:,} pod events a second in the cluster: share of a core"
    return [
        Row("No group: resident memory", "MiB", [run.alone.resident for run in runs]),
        Row("Its peak", "MiB", [run.alone.peak for run in runs]),
        Row("Its requests for pods", "", [run.requests_alone for run in runs], at_most=0),
        Row("A group: from the start until it follows the pods", "s", [run.ready.seconds for run in runs]),
        Row("Its CPU time", "s", [run.ready.cpu_seconds for run in runs]),
        more("Resident memory, above no group", [run.listed.resident - run.alone.resident for run in runs]),
        more("Its peak, above no group", [run.listed.peak - run.alone.peak for run in runs]),
        more(
            "After the events, an expired watch and a second list: resident memory, above no group",
            [run.listed_again.resident - run.alone.resident for run in runs],
        ),
        more("Its peak, above no group", [run.listed_again.peak - run.alone.peak for run in runs]),
        Row(events, "%", [run.share for run in runs], at_most=40),
        Row("Those of them that concern an unbound pod", "%", [100 * run.shown for run in runs]),
        Row(
            f"The same while {_WAITING:,} pods of {_WAITING // 10} Jobs wait as unschedulable",
            "%",
            [run.share_while_waiting for run in runs],
            at_most=40,
        ),
        Row("The event loop's longest stall", "ms", [1000 * run.stall for run in runs], at_most=250),
    ]
