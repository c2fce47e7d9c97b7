"""The figures of a replica, beside their targets."""

from dataclasses import dataclass
from statistics import median

from benchmarks.measuring.pods.population import PODS_PER_NODE
from benchmarks.measuring.report import spread, verdict
from benchmarks.replica.lives import EVENTS
from benchmarks.replica.load import CONNECTIONS
from benchmarks.replica.members import MEMBERS
from testbed.tables import markdown

TARGET_RATE, STEADY_RATE = 1200, 800  # Pods a second.


@dataclass(frozen=True)
class Figures:
    """Of one size: for each measure, its value in each run."""

    nodes: int
    values: dict[str, list[float]]

    @property
    def title(self) -> str:
        return f"{self.nodes:,} nodes, {PODS_PER_NODE * self.nodes:,} pods"


def report(full: Figures, tenth: Figures, start: Figures) -> str:
    def row(
        measure: str, name: str, unit: str, digits: int, *, least: float = 0, most: float = 0
    ) -> list[str]:
        middle = median(full.values[name])
        target = f"at least {least:,}" if least else f"at most {most}{unit}" if most else ""
        cells = verdict(
            measure, spread(full.values[name], unit, digits), target, least <= middle <= (most or middle)
        )
        return [*cells[:2], spread(tenth.values[name], unit, digits), *cells[2:]]

    def growth(measure: str, name: str, most: float) -> list[str]:
        ratios = [large / small for large, small in zip(full.values[name], tenth.values[name], strict=True)]
        return verdict(
            measure, spread(ratios, " times", 2), f"at most {most:g} times", median(ratios) <= most
        )

    sizes = [
        row("Pods a second, flat out", "rate", "", 0, least=TARGET_RATE),
        row("The router's CPU for each", "cpu", " ms", 2),
        row("The CPU of the load and the stand-in for each", "load cpu", " ms", 2),
        row(f"At {STEADY_RATE} pods a second: the median review", "wait 50", " ms", 1),
        row("The 99th percentile", "wait 99", " ms", 1, most=20),
        row("The slowest", "wait 100", " ms", 1),
        row("The router's CPU for each pod", "steady cpu", " ms", 2),
        row("The CPU of the load and the stand-in for each", "steady load cpu", " ms", 2),
        row("Reads from the API server, in both loads", "reads", "", 0),
        row("Peak resident memory", "peak", " MiB", 0, most=300),
        row("CPU until it leads", "start cpu", " s", 1),
    ]
    cpu = start.values["start cpu"]
    others = [
        growth("Ten times the size: CPU for each pod", "cpu", 1.1),
        growth("CPU until it leads", "start cpu", 10),
        growth("Peak resident memory", "peak", 10),
        verdict(f"{start.title}: CPU until it leads", spread(cpu, " s", 1), "at most 8 s", median(cpu) <= 8),
        verdict("The time until then", spread(start.values["start"], " s", 1)),
    ]
    return (
        f"- One replica on one core, with {len(MEMBERS)} members. Each pod brings two reviews, on "
        f"{CONNECTIONS} connections, and {EVENTS} watch events. **Its nodes and pods are not on a real API "
        "server:** the process that sends the reviews stands in for their lists and watches.\n\n"
        f"{markdown(('Measure', full.title, tenth.title, 'Target', 'Met'), sizes)}\n\n"
        f"{markdown(('Measure', 'Result', 'Target', 'Met'), others)}"
    )
