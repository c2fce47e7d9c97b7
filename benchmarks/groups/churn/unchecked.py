"""The binds that the binder's leader did not judge. Only those may double-book a node."""

from dataclasses import dataclass

from benchmarks.groups.churn.replicas import Replicas
from testbed.api import send
from testbed.cluster import Cluster
from testbed.metrics import samples

_WEBHOOK = "others.binder.nodeshuffler.io"


@dataclass(frozen=True)
class Unchecked:
    failed_open: int = 0  # The API server had no answer from the webhook, and let them pass.
    unguarded: int = 0
    log: tuple[str, ...] = ()  # What the API server and the replicas said, by which to find the cause.


async def unchecked(cluster: Cluster, replicas: Replicas) -> Unchecked:
    metrics = await send(cluster.session, "GET", "/metrics")
    counts = samples(metrics, "apiserver_admission_webhook_fail_open_count")
    said = (cluster.plane.directory / "kube-apiserver.log").read_text().splitlines()
    log = [line for line in said if f"failing open {_WEBHOOK}" in line]
    log += (line for each in replicas.both for line in each.process.output().splitlines() if "bind" in line)
    failed_open = sum(count for labels, count in counts if labels["name"] == _WEBHOOK)
    return Unchecked(failed_open, await replicas.unguarded(), tuple(log))
