"""The binds that the binder's leader did not judge. Only those may double-book a node."""

from collections.abc import Iterable
from dataclasses import dataclass

from testbed.api import send
from testbed.cluster import Cluster
from testbed.metrics import samples
from testbed.router import Router

_WEBHOOK = "others.binder.nodeshuffler.io"


@dataclass(frozen=True)
class Unchecked:
    failed_open: int = 0  # The API server had no answer from the webhook, and let them pass.
    log: tuple[str, ...] = ()  # What it and the replicas said, by which to find the cause.


async def unchecked(cluster: Cluster, replicas: Iterable[Router]) -> Unchecked:
    metrics = await send(cluster.session, "GET", "/metrics")
    counts = samples(metrics, "apiserver_admission_webhook_fail_open_count")
    said = (cluster.plane.directory / "kube-apiserver.log").read_text().splitlines()
    log = [line for line in said if f"failing open {_WEBHOOK}" in line]
    log += (line for each in replicas for line in each.process.output().splitlines() if "bind" in line)
    return Unchecked(sum(count for labels, count in counts if labels["name"] == _WEBHOOK), tuple(log))
