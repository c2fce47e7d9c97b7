"""Records a release, for the tests in this package to hold later versions to.

On the commit of a release, once `make test` passes, run one of these and commit the result:

    .venv/bin/python -m tests.released.record surface   # Rewrites surface.yaml.
    .venv/bin/python -m tests.released.record stored    # Rewrites the snapshots in stored/.

First add any new route to `operator_surface.py`. The diff of surface.yaml should only add. A cluster may
skip releases, so if `stored` changes more than ids and times, keep the old snapshots under another name,
and test both. loans.yaml is such a one, from 0.1.0.
"""

import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import yaml

from shuffler.api import keys
from testbed.control_plane import ControlPlane
from tests.released import operator_surface
from tests.released.snapshots import FLAGS, agree, answer, balance, handoffs, save, shuffler
from tests.support.api import leases
from tests.support.cluster import Cluster
from tests.support.controller import Controller
from tests.support.waiting import eventually, eventually_equal

SURFACE = Path(__file__).with_name("surface.yaml")


def record_surface(cluster, controller):
    sections = {
        "commands": operator_surface.commands(),
        "chart": operator_surface.chart(),
        **operator_surface.running(cluster, controller),
    }
    lines = ["# Written by tests/released/record.py. comparison.py says which changes are allowed."]
    for section, surface in sections.items():
        lines.append(f"\n{section}:")
        for name, facts in sorted(surface.items()):
            entry = yaml.safe_dump({name: facts}, default_flow_style=True, sort_keys=False, width=10_000)
            lines.append(f"  {entry.strip()[1:-1]}")
    SURFACE.write_text("\n".join(lines) + "\n")


def record_stored(cluster, controller):
    """`services` joins, and gets four of the nodes of `batch`. Only a stopped controller is saved."""
    _fill(cluster)
    running = controller(*FLAGS)
    eventually_equal(lambda: balance(cluster), {"batch": (13, "Balanced"), "training": (2, "Balanced")})

    def stop_at(batch, services, reason):
        wanted = {"batch": (batch, reason), "services": (services, reason), "training": (2, reason)}
        eventually_equal(lambda: balance(cluster), wanted)
        running.terminate()

    cluster.add_scheduler("services", handoff="Acknowledge", labelNodes=True)
    cluster.heartbeat("services")
    eventually(lambda: len(handoffs(cluster)) == 4)
    _, reserved, releasing, released = handoffs(cluster).items()
    for node, handoff in (releasing, released):
        answer(cluster, node, keys.RESERVED, handoff)
    eventually(lambda: [each["phase"] for each in handoffs(cluster).values()].count("Releasing") == 2)
    stop_at(13, 0, "Rebalancing")
    answer(cluster, reserved[0], keys.RESERVED, reserved[1])
    answer(cluster, released[0], keys.RELEASED, released[1])
    save(cluster, "handoffs")

    shuffler(cluster, "pause")
    running = controller(*FLAGS)
    eventually(lambda: not handoffs(cluster))
    stop_at(13, 0, "Paused")
    save(cluster, "paused")

    shuffler(cluster, "resume")
    running = controller(*FLAGS)
    eventually(lambda: not agree(cluster) and cluster.sizes().get("services") == 4)
    stop_at(9, 4, "Balanced")
    save(cluster, "balanced")


def _fill(cluster):
    zone, gpu = "topology.kubernetes.io/zone", {"accelerator": "gpu"}
    for name in ("zone-a", "zone-b"):
        cluster.add_nodes(6, labels={zone: name})
    cluster.add_nodes(2, prefix="gpu", labels={zone: "zone-a", **gpu})
    cluster.add_nm_node("gpu-0000")
    cluster.add_cnr("gpu-0000")
    cluster.add_node("pinned", labels={zone: "zone-a", **gpu}, annotations={keys.PIN: "batch"})
    cluster.add_scheduler("batch", handoff="Acknowledge", labelNodes=True)
    cluster.create(leases(), {"metadata": {"name": "training"}, "spec": {"holderIdentity": "training"}})
    cluster.heartbeat("training", lease=("default", "training"))
    cluster.add_scheduler(
        "training",
        weight=3,
        nodeSelector={"matchLabels": gpu, "matchExpressions": [{"key": zone, "operator": "Exists"}]},
        lease={"namespace": "default", "name": "training"},
        labelNodes=True,
        schedulerName="gpu-scheduler",
        handoff="Drain",
    )


def main(what):
    record = {"surface": record_surface, "stored": record_stored}[what]
    with ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "controller.log"
        cluster = stack.enter_context(closing(Cluster(stack.enter_context(ControlPlane()))))
        cluster.reset()

        def controller(*flags):
            started = Controller(*flags, kubeconfig=cluster.kubeconfig, log=log)
            stack.callback(started.kill)
            return started.wait_until_ready()

        record(cluster, controller)


if __name__ == "__main__":
    main(*sys.argv[1:])
