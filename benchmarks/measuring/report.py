"""Turns measurements into a Markdown table, and says what they were measured on."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.measuring.usage import Cost
from shuffler.sandbox.binaries import Binaries
from shuffler.sandbox.process import go_runtime
from testbed.tables import markdown

_COLUMNS = ("Scenario", "Shuffler", "Bare loop", "Ratio", "Target", "Met")


@dataclass(frozen=True)
class Row:
    """With a baseline, `at_most` bounds the median of the runs' ratios; without, the highest value."""

    name: str
    unit: str
    values: Sequence[float]
    baseline: Sequence[float] = ()
    at_most: float | None = None

    def cells(self) -> list[str]:
        if self.baseline:
            # Run by run, as a machine's speed drifts.
            ratios = [ours / bare for ours, bare in zip(self.values, self.baseline, strict=True)]
            comparison = [_spread(self.baseline, self.unit), _spread(ratios, "times")]
            judged, unit = median(ratios), "times"
        else:
            comparison = ["", ""]
            judged, unit = max(self.values), self.unit
        verdict = ["", ""]
        if self.at_most is not None:
            verdict = [f"at most {self.at_most:g} {unit}", "yes" if judged <= self.at_most else "**no**"]
        return [self.name, _spread(self.values, self.unit), *comparison, *verdict]


def cost_rows(name: str, ours: Sequence[Cost], bare: Sequence[Cost], at_most: float) -> list[Row]:
    """The wall clock, which has the target, and beside it the CPU time on both sides, which is steadier."""
    return [
        Row(name, "s", [c.seconds for c in ours], [c.seconds for c in bare], at_most),
        Row("The client's CPU time", "s", [c.client_cpu for c in ours], [c.client_cpu for c in bare]),
        Row("The API server's CPU time", "s", [c.server_cpu for c in ours], [c.server_cpu for c in bare]),
    ]


def table(rows: Iterable[Row]) -> str:
    return markdown(_COLUMNS, (row.cells() for row in rows))


def verdict(measure: str, result: str, target: str = "", met: bool = False) -> list[str]:
    return [measure, result, target, target and ("yes" if met else "**no**")]


def verdicts(rows: Iterable[Sequence[str]]) -> str:
    return markdown(("Measure", "Result", "Target", "Met"), rows)


def spread(values: Sequence[float], unit: str = "", digits: int = 0) -> str:
    """The median, and the range if there is one."""
    middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    return f"{middle}{unit}" if low == high else f"{middle}{unit} ({low} to {high})"


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always one of the values."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]


def describe_machine(binaries: Binaries) -> str:
    """Call it before measuring, so that the load is that of other programs."""
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"- Hardware: {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()} "
        f"and {memory:.0f} GiB, shared by etcd, the API server and the controller. "
        f"Load average beforehand: {os.getloadavg()[0]:.2f}.\n"
        f"- Versions: node-shuffler {version('node-shuffler')}, Python {platform.python_version()}, "
        f"aiohttp {version('aiohttp')}, Kubernetes {_version_of(binaries.kube_apiserver)}, "
        f"etcd {_version_of(binaries.etcd)} (without fsync), Linux {platform.release()}."
        + "".join(f"\n- The Go programs have {name}={value}." for name, value in go_runtime().items())
    )


def _spread(values: Sequence[float], unit: str) -> str:
    digits = {"MiB": 1, "": 0, "%": 1, "ms": 1, "requests": 3}.get(unit, 2)
    if len(values) == 1:
        return f"{values[0]:.{digits}f} {unit}"
    return f"{median(values):.{digits}f} {unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def _version_of(program: Path) -> str:
    result = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60, check=False)
    found = re.search(r"\d+\.\d+\.\d+", result.stdout)
    return found[0] if found else "of unknown version"
