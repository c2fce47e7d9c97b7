"""What the API server showed while one stream of pods was being scheduled."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from shuffler.participant.resources import Node
from shuffler.sandbox.workload import Booking, overcommitted


@dataclass(frozen=True)
class Sample:
    seconds: float = 0.0  # Since the stream began.
    bound: int = 0
    pending: int = 0  # Unbound. With no kubelet, the phase of a bound pod stays Pending too.
    overcommitted: int = 0

    @classmethod
    def of(cls, seconds: float, pods: Collection[Booking], nodes: Collection[Node]) -> "Sample":
        bound = sum(bool(pod.node) for pod in pods)
        return cls(seconds, bound, len(pods) - bound, len(overcommitted(pods, nodes)))


@dataclass
class Timeline:
    pods: int
    offered: float
    """How many of them the stream tries to create each second."""
    samples: list[Sample] = field(default_factory=lambda: [Sample()])
    schedulers: Counter[str] = field(default_factory=Counter)
    """The pods by `spec.schedulerName`, as stored."""

    @property
    def last(self) -> Sample:
        return self.samples[-1]

    @property
    def seconds(self) -> float:
        """Until the latest bind."""
        return next(sample.seconds for sample in self.samples if sample.bound == self.last.bound)

    @property
    def pods_a_second(self) -> float:
        return self.last.bound / self.seconds if self.seconds else 0.0

    @property
    def created_a_second(self) -> float:
        """Less than `offered` if the API server could not keep up. No scheduler can bind faster."""
        created = self.last.bound + self.last.pending
        seconds = next(each.seconds for each in self.samples if each.bound + each.pending == created)
        return created / seconds if seconds else self.offered

    @property
    def most_pending(self) -> int:
        return max(sample.pending for sample in self.samples)

    def periods(self, length: int) -> list[list[Sample]]:
        """The samples of each period of that many seconds, after the one that came before them.

        The last period takes in what is left over, since a rate over a moment would be mostly noise.
        """
        count = max(int(self.last.seconds // length), 1)
        periods: list[list[Sample]] = [[] for _ in range(count)]
        for sample in self.samples[1:]:
            periods[min(int(sample.seconds // length), count - 1)].append(sample)
        before = self.samples[0]
        for period in periods:
            period.insert(0, before)
            before = period[-1]
        return periods
