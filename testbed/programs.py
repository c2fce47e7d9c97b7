"""Starts programs one by one, for those who stop or replace some of them meanwhile."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.sandbox.waiting import enter_together
from testbed.control_plane import ControlPlane
from testbed.kube_scheduler import KubeScheduler

GROUP = "shards"


@contextmanager
def control_plane(*, optional_crds: bool = True) -> Iterator[ControlPlane]:
    """A new one, with our CRDs."""
    with ControlPlane() as plane:
        plane.install_crds(optional=optional_crds)
        yield plane


async def start_kube_schedulers(
    plane: ControlPlane, stack: ExitStack, members: Sequence[SchedulerConfig]
) -> list[KubeScheduler]:
    return await enter_together(stack, *(KubeScheduler(plane, config) for config in members))
