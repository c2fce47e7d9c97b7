"""Whether the group that `shuffler advise` proposes reaches the rate, and how many fewer members would."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from statistics import median

import aiohttp

from benchmarks.groups import stream, turns
from benchmarks.measuring.report import verdict, verdicts
from comparison.turn import Turn
from shuffler.errors import ShufflerError
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.nodes import node_body
from testbed.tables import markdown

_DELAY = 0.25  # Five members then leave most of two cores idle.
_RATES = (6, 10, 14.5, 17)
_BURST = 30


def measure(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    """`nodes` is for each member, so that every run takes about as long."""
    with SlowExtender(_DELAY) as extender:
        base = extender.configuration()

        @cache
        def speed(members: int) -> float:
            load = stream.Load.filling(members * nodes)
            rate = median(stream.run(members, load, base, {}).figures.rate for _ in range(runs))
            progress(f"{members} of them: {rate:.1f} pods a second")
            return rate

        bodies = [node_body(f"node-{number:06}") for number in range(nodes)]
        scrape = turns.run(1, bodies, base, _scrape_after_burst).figures
        rows, judged = [], []
        for rate in _RATES:
            proposed = smallest = _members(scrape, rate)
            while smallest > 1 and speed(smallest - 1) >= rate:
                smallest -= 1
            reached = speed(proposed) >= rate
            rows.append(
                [str(rate), str(proposed), f"{speed(proposed):.1f}", str(smallest if reached else "more")]
            )
            judged.append(reached and proposed - smallest <= 1)
    heads = ["Pods a second asked for", "Members proposed", "They reach", "Fewest that reach it"]
    good = verdict(
        "Proposals that reach the rate, with at most one member to spare",
        str(sum(judged)),
        str(len(judged)),
        all(judged),
    )
    return (
        f"- `advise` reads one scrape, taken after {_BURST} pods behind an extender that takes "
        f"{1000 * _DELAY:g} ms. A group gets {nodes:,} nodes and {stream.Load.filling(nodes).pods:,} pods "
        f"for each member.\n\n{markdown(heads, rows)}\n\n{verdicts([good])}"
    )


async def _scrape_after_burst(turn: Turn, _: turns.Pids) -> bytes:
    await turn.create_all(pod_body(f"pod-{number}", turn.arm.name, "10m") for number in range(_BURST))
    await turn.settle()
    connector = turn.cluster.session.connector
    async with (
        aiohttp.ClientSession(connector=connector, connector_owner=False) as plain,
        plain.get(f"https://127.0.0.1:{turn.arm.schedulers[0].port}/metrics") as response,
    ):
        return await response.read()


def _members(scrape: bytes, rate: float) -> int:
    command = [
        sys.executable,
        "-m",
        "shuffler",
        "advise",
        "--metrics=-",
        "--no-pods",
        f"--rate={rate}",
        "-ojson",
    ]
    advice = json.loads(subprocess.run(command, input=scrape, stdout=subprocess.PIPE, check=True).stdout)
    if advice["limit"] != "extender":
        raise ShufflerError(f"advise names the limit {advice['limit']}: {advice['reason']}")
    return int(advice["members"])
