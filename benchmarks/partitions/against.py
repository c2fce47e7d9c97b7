"""The CPU time of a cold start, by turns with the controller of another commit."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.measuring.bench import Benches
from benchmarks.measuring.controller import Controller, Usage
from benchmarks.measuring.export import export
from benchmarks.measuring.report import spread, verdict, verdicts
from testbed.tables import markdown

_NOW = "This checkout"
_WARM_UP_NODES = 20


async def measure(benches: Benches, commit: str) -> str:
    """Both get this checkout's CRDs and libraries. Who goes first alternates, as a machine's speed drifts."""
    runs: dict[str, list[Usage]] = {commit: [], _NOW: []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = {commit: export(commit, folder / "old"), _NOW: export(None, folder / "new")}
        envs = {
            side: {"PYTHONPATH": str(source), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
            for side, source in sources.items()
        }
        # A small cold start compiles all that a large one imports, late imports and libraries included.
        warm_up = replace(benches, nodes=_WARM_UP_NODES)
        for env in envs.values():
            await _cold_start(warm_up, env)
        for number in range(benches.runs):
            for side in reversed(runs) if number % 2 else runs:
                runs[side].append(usage := await _cold_start(benches, envs[side]))
                benches.progress(
                    f"Run {number + 1} of {benches.runs}, {side}: {usage.cpu_seconds:.2f} s of CPU"
                )
    return f"- A cold start on {benches.nodes:,} nodes, with start-up.\n\n{_report(runs, commit)}"


async def _cold_start(benches: Benches, env: Mapping[str, str]) -> Usage:
    async with benches.unowned() as bench:
        with Controller(bench.plane, env=env) as controller:
            await controller.wait_for_writes(bench.nodes)
            usage = controller.usage()
        await bench.verify(bench.schedulers, bench.nodes)
    return usage


def _report(runs: Mapping[str, list[Usage]], commit: str) -> str:
    rows = (
        (
            side,
            spread([each.cpu_seconds for each in usages], " s", 2),
            spread([each.seconds for each in usages], " s", 1),
            spread([each.peak_mib for each in usages], " MiB", 1),
        )
        for side, usages in runs.items()
    )
    ratios = [new.cpu_seconds / old.cpu_seconds for new, old in zip(runs[_NOW], runs[commit], strict=True)]
    judged = verdict(
        f"CPU time against {commit}", spread(ratios, " times", 2), "at most 1", median(ratios) <= 1
    )
    return f"{markdown(('Controller', 'CPU time', 'Duration', 'Peak memory'), rows)}\n\n{verdicts([judged])}"
