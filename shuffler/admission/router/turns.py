"""How many turns each workload has taken."""

from shuffler.admission.values import NewPod
from shuffler.runtime.cache import Cache


class Turns:
    """Each workload takes turns by itself, or two that alternate would each go to half the members.

    New workloads also take turns at starting, since many have a single pod.
    """

    def __init__(self) -> None:
        self._counts = Cache[int, int](2**20)  # By hash, since selectors can be large.

    def next(self, group: str, pod: NewPod) -> int:
        return self._next(*_hashes(group, pod))

    def take(self, group: str, pod: NewPod) -> None:
        workload, alike = _hashes(group, pod)
        following = self._next(workload, alike) + 1
        if workload not in self._counts:
            self._counts.make_room(256)
            self._counts[alike] = following
        self._counts[workload] = following

    def _next(self, workload: int, alike: int) -> int:
        return self._counts.get(workload, self._counts.get(alike, alike))  # The very first starts anywhere.


def _hashes(group: str, pod: NewPod) -> tuple[int, int]:
    """Of its workload, and of all the pods that may use the same nodes."""
    alike = hash((group, pod.selectors))
    return hash((alike, pod.namespace, pod.controller)), alike
