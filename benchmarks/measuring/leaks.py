"""Whether a process grows over a long run, by its own metrics."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import median
from typing import Self

# Growth allowed between the second fifth of the run, after the warm-up, and the last.
_GAUGES = (("Resident memory", "MiB", 2), ("Tasks", "", 2), ("Open files", "", 8), ("Series", "", 4))


@dataclass(frozen=True)
class Footprint:
    resident_mib: float
    tasks: float
    open_files: float
    series: int

    @classmethod
    def of(cls, metrics: str, *, counts_tasks: bool = True) -> Self:
        series = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
        return cls(
            float(series["process_resident_memory_bytes"]) / 2**20,
            float(series["shuffler_tasks"]) if counts_tasks else 0,
            float(series["process_open_fds"]),
            len(series),
        )


@dataclass(frozen=True)
class Trend:
    name: str
    unit: str
    slack: float
    early: Sequence[float]
    late: Sequence[float]

    @property
    def leak(self) -> str | None:
        """The complaint, if it grew by more than the slack."""
        early, late = median(self.early), median(self.late)
        if late <= early + self.slack:
            return None
        return f"{self.name} grew from {early:.1f} to {late:.1f} {self.unit}".rstrip()


def trends(samples: Sequence[Footprint]) -> list[Trend]:
    """One for each gauge. It takes two samples at least."""
    fifth, columns = max(len(samples) // 5, 1), zip(*map(astuple, samples), strict=True)
    return [
        Trend(*gauge, early=values[fifth : 2 * fifth], late=values[-fifth:])
        for gauge, values in zip(_GAUGES, columns, strict=True)
    ]
