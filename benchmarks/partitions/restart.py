"""A controller starts on a fair cluster, in turn with a bare list. Then a standby takes over from it."""

import time

from benchmarks.measuring.bench import Benches
from benchmarks.measuring.controller import Controller
from benchmarks.measuring.report import Row
from benchmarks.partitions.bare_loop import time_list


async def measure(benches: Benches) -> list[Row]:
    start_up, ready, bare, failover = [], [], [], []
    for _ in range(benches.runs):
        async with benches.fair() as bench:
            bare.append(await time_list(bench.plane))
            with Controller(bench.plane) as leader:
                start_up.append(await leader.wait_for("/healthz"))
                ready.append(await leader.wait_for("/readyz") - start_up[-1])
                await leader.wait_until_at_rest()
                with Controller(bench.plane) as standby:
                    await standby.wait_for("/readyz")
                    started = time.monotonic()
                    leader.stop()
                    await standby.wait_until_at_rest()
                    failover.append(time.monotonic() - started)
            await bench.verify(bench.schedulers, 0)
    return [
        Row(
            f"Restart on {benches.nodes:,} fair nodes: ready after start-up, against a bare list",
            "s",
            ready,
            bare,
            1.5,
        ),
        Row("Its start-up, until `/healthz` answers", "s", start_up),
        Row(
            "Failover after SIGTERM, until the standby has planned; no write in either",
            "s",
            failover,
            bare,
            1.5,
        ),
    ]
