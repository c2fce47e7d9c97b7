"""What the API server showed while one stream of pods was being scheduled."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from shuffler.api.pods import PodDetails
from shuffler.sandbox.demo.cluster import is_unschedulable, overcommitted


@dataclass(frozen=True)
class Sample:
    seconds: float = 0.0  # Since the stream began.
    bound: int = 0
    pending: int = 0  # Unbound. With no kubelet, the phase of a bound pod stays Pending too.
    overcommitted: int = 0
    # So far:
    longest_wait: float = 0.0
    unschedulable: int = 0
    evicted: int = 0


class Sampler:
    """Follows a stream's pods. `earlier` ones count only for the room that they take, and when evicted.

    A wait runs from the last sample without the pod to the first that has it bound, so it errs on the
    long side. The demo deletes no pod during a stream, so one that goes was evicted.
    """

    def __init__(self, earlier: Iterable[PodDetails]) -> None:
        self._earlier = {pod.name for pod in earlier}
        self._seen = set(self._earlier)
        self._waiting_since: dict[str, float] = {}
        self._unschedulable: set[str] = set()
        self._last = Sample()

    def own(self, pods: Iterable[PodDetails]) -> list[PodDetails]:
        return [pod for pod in pods if pod.name not in self._earlier]

    def sample(self, seconds: float, pods: Collection[PodDetails]) -> Sample:
        own, names = self.own(pods), {pod.name for pod in pods}
        since = self._waiting_since | dict.fromkeys(names - self._seen, self._last.seconds)
        self._waiting_since = {pod.name: since[pod.name] for pod in own if not pod.node}
        self._seen |= names
        self._unschedulable |= {pod.name for pod in own if is_unschedulable(pod)}
        self._last = Sample(
            seconds,
            bound=len(own) - len(self._waiting_since),
            pending=len(self._waiting_since),
            overcommitted=overcommitted(pods),
            longest_wait=max(self._last.longest_wait, seconds - min(since.values(), default=seconds)),
            unschedulable=len(self._unschedulable),
            evicted=len(self._seen - names),
        )
        return self._last


@dataclass
class Timeline:
    pods: int
    offered: float
    """How many of them the stream tries to create each second."""
    samples: list[Sample] = field(default_factory=lambda: [Sample()])
    schedulers: Counter[str] = field(default_factory=Counter)
    """The pods by `spec.schedulerName`, as stored."""
    partitions: Counter[str | None] = field(default_factory=Counter)
    """The bound pods by their node's owner."""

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
