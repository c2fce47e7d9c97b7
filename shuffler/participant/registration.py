"""The way in: registers a Scheduler, and owns every task that runs on its behalf."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING

from shuffler.api.objects import HandoffMode, Scheduler, SchedulerSpec
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.client import Client, retry_when_busy
from shuffler.kube.errors import ConflictError, NotFoundError, StatusError
from shuffler.kube.http import connect
from shuffler.kube.resources import SCHEDULERS
from shuffler.participant.heartbeat import acknowledges
from shuffler.participant.ownership import Ownership
from shuffler.participant.partition import Partition
from shuffler.participant.resources import Node
from shuffler.runtime.supervision import Tasks, supervised

if TYPE_CHECKING:
    from kubernetes.client import Configuration

_FIELDS = set(SchedulerSpec.__struct_encode_fields__)


@asynccontextmanager
async def participate(
    name: str,
    *,
    spec: Mapping[str, object] | None = None,
    group: str | None = None,
    adopts: Collection[str] | None = None,
    accept: Callable[[Node], bool] = lambda node: True,
    kubeconfig: str | None = None,
    context: str | None = None,
    configuration: "Configuration | None" = None,
) -> AsyncIterator[Partition]:
    """Takes part as the Scheduler `name` while the block runs. Run one process for a name at a time.

    `spec` is merged into the Scheduler's, and `accept` answers each offer of a node. The Scheduler is left
    in place afterwards, so that a restart moves no node. If a task of the library fails, so does the block.
    The official client's `configuration` takes the place of `kubeconfig` and `context`.

    `group` and `adopts` set those fields of the spec. A member may use all of its group's nodes while a
    binder leads. `adopts` is read once, at the start. To leave a group, pass
    `spec={"group": None, "adopts": None}`.

    `accept` must not block. A node without a live owner is assigned with no offer, and so is one that moves
    within a group while a binder leads.
    """
    spec = _with_membership(spec or {}, group, adopts)
    async with connect(kubeconfig, context, configuration=configuration) as connection:
        client = Client(connection)
        scheduler, restarted = await _register(client, name, spec)
        ownership = Ownership(client, name, accept, restarted=restarted)
        tasks = Tasks()  # A bind that they have not seen through at the end, the next process waits out.
        tasks.set(None, ownership.run)
        try:
            async with asyncio.TaskGroup() as block:
                running = block.create_task(supervised(tasks.run))
                yield Partition(client, ownership, scheduler.scheduler_names, tasks)
                running.cancel()
        except BaseExceptionGroup as raised:
            failure = raised.exceptions[0] if len(raised.exceptions) == 1 else raised
            raise failure from failure.__cause__


def _with_membership(
    spec: Mapping[str, object], group: str | None, adopts: Collection[str] | None
) -> Mapping[str, object]:
    if isinstance(adopts, str):
        raise InputError(f"adopts takes a list of scheduler names, such as [{adopts!r}]")
    fields = {"group": group, "adopts": None if adopts is None else sorted(set(adopts))}
    given = {key: value for key, value in fields.items() if value is not None}
    if twice := [key for key in given if key in spec]:
        raise InputError(f"{twice[0]} is given both as an argument and in spec; leave one out")
    return {**spec, **given}


async def _register(client: Client, name: str, spec: Mapping[str, object]) -> tuple[Scheduler, bool]:
    """The Scheduler, and whether it was there already."""
    ours = {"handoff": HandoffMode.ACKNOWLEDGE, "lease": None}
    for key, value in spec.items():
        if key not in _FIELDS - ours.keys():
            allowed = ", ".join(sorted(_FIELDS - ours.keys()))
            raise InputError(f"cannot set spec.{key} to {value!r}: a participant may set {allowed}")
    body = {"metadata": {"name": name}, "spec": {**spec, **ours}}
    try:
        try:
            scheduler, existed = await retry_when_busy(partial(client.create, SCHEDULERS, body)), False
        except ConflictError:
            scheduler, existed = await retry_when_busy(partial(client.patch, SCHEDULERS, name, body)), True
    except NotFoundError as error:
        raise ShufflerError(SCHEDULERS.if_absent) from error
    except StatusError as error:
        if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
            raise InputError(str(error)) from error
        raise
    if not acknowledges(scheduler):
        raise ShufflerError("the Scheduler CRD drops spec.handoff; install ours: kubectl apply -f crds/")
    if spec.get("group") and not scheduler.spec.group:
        raise ShufflerError("the Scheduler CRD drops spec.group; upgrade it: kubectl apply -f crds/")
    return scheduler, existed
