"""The sides of the comparison, as running processes. They can stay up on one control plane."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import MEMBER_QPS, SchedulerConfig
from shuffler.errors import ShufflerError
from shuffler.sandbox.process import Process, free_port
from shuffler.sandbox.router import BINDER
from testbed.control_plane import ControlPlane
from testbed.kube_scheduler import KubeScheduler
from testbed.programs import GROUP
from testbed.router import Router

ONE = "one"
UNGUARDED = "unguarded"  # A namespace's label. The binder is not asked about its pods.
_TIMEOUT = 120.0

Base = Mapping[str, object] | None  # A KubeSchedulerConfiguration.


@dataclass(frozen=True)
class Arm:
    plane: ControlPlane
    schedulers: Sequence[KubeScheduler]
    controller: Process | None = None
    router: Router | None = None

    @property
    def name(self) -> str:
        """What its pods put in `spec.schedulerName`."""
        return self.schedulers[0].name

    @property
    def names(self) -> list[str]:
        """Without a router, its pods must name the schedulers in turn."""
        return [self.name] if self.router else [each.name for each in self.schedulers]

    @property
    def pids(self) -> dict[str, list[int]]:
        return {
            "schedulers": [each.process.pid for each in self.schedulers],
            "router": [self.router.process.pid] if self.router else [],
            "controller": [self.controller.pid] if self.controller else [],
            "api_server": [self.plane.apiserver_pid],
        }


@contextlib.contextmanager
def one(plane: ControlPlane, base: Base = None, name: str = ONE) -> Iterator[Arm]:
    """A plain kube-scheduler, with a member's rate of requests."""
    config = SchedulerConfig(name, confined=False, qps=MEMBER_QPS, base=base)
    with KubeScheduler(plane, config, port=free_port()) as scheduler:
        yield Arm(plane, [scheduler])


@contextlib.contextmanager
def racing(plane: ControlPlane, base: Base = None, count: int = 4) -> Iterator[Arm]:
    """So many plain kube-schedulers, with nothing between them."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(count) as threads:
        each = threads.map(stack.enter_context, (one(plane, base, f"racer-{n}") for n in range(count)))
        yield Arm(plane, [arm.schedulers[0] for arm in each])


@contextlib.contextmanager
def group(
    plane: ControlPlane, base: Base = None, members: int = 4, controller_flags: Sequence[str] = ()
) -> Iterator[Arm]:
    """The generator's members and objects, the controller and the router. The plane must have our CRDs."""
    config = GroupConfig(SchedulerConfig(GROUP, qps=MEMBER_QPS, base=base), members)
    schedulers = [KubeScheduler(plane, each, port=free_port()) for each in config.member_configs()]
    router = Router(plane, [GROUP])
    objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": config.objects()})
    with contextlib.ExitStack() as stack:
        plane.apply(objects)
        stack.callback(plane.kubectl, "delete", "--wait=false", "--filename=-", stdin=objects)
        programs: list[contextlib.AbstractContextManager[object]] = [*schedulers, router]
        with ThreadPoolExecutor(len(programs)) as threads:
            list(threads.map(stack.enter_context, programs))
        process = stack.enter_context(controller(plane, *controller_flags))
        _spare_unguarded_namespaces(plane)
        deadline = time.monotonic() + _TIMEOUT
        while not router.leads():
            if time.monotonic() > deadline:
                raise ShufflerError(f"the binder does not lead: {router.process.last_line()}")
            time.sleep(0.1)
        yield Arm(plane, schedulers, process, router)


@contextlib.contextmanager
def controller(plane: ControlPlane, *flags: str) -> Iterator[Process]:
    directory = Path(tempfile.mkdtemp(prefix="controller-", dir=plane.directory))
    address = f"--metrics-address=127.0.0.1:{free_port()}"
    process = plane.start_shuffler("run", address, *flags, log=directory / "shuffler.log")
    try:
        yield process
    finally:
        process.terminate()


def _spare_unguarded_namespaces(plane: ControlPlane) -> None:
    """So that one scheduler's turn owes nothing to the binder."""
    selector = {"matchExpressions": [{"key": UNGUARDED, "operator": "DoesNotExist"}]}
    patch = {"webhooks": [{"name": "others.binder.nodeshuffler.io", "namespaceSelector": selector}]}
    plane.kubectl("patch", "validatingwebhookconfiguration", BINDER, f"--patch={json.dumps(patch)}")
