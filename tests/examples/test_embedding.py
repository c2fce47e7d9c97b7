"""The embedding example, as the docs show it, runs the controller on the real API server."""

import asyncio
import os
import runpy
import sys
from pathlib import Path

from shuffler.sandbox.process import Process
from tests.support.api import leases
from tests.support.waiting import eventually_equal

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/embedding/embedding.py"


def leader(cluster):
    return cluster.get(f"{leases('kube-system')}/node-shuffler")["spec"].get("holderIdentity")


def test_the_docs_show_the_example():
    assert f"```python\n{EXAMPLE.read_text()}```" in (ROOT / "docs/participant.md").read_text()


async def test_it_places_nodes_with_the_sandboxs_configuration_until_it_is_cancelled(cluster):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(4)
    shuffle = runpy.run_path(str(EXAMPLE))["shuffle"]
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(shuffle(cluster.control_plane.configuration()))
        await asyncio.to_thread(eventually_equal, cluster.sizes, {"a": 2, "b": 2})
        assert leader(cluster)
        running.cancel()
    assert not leader(cluster)


def test_it_runs_as_a_script_on_what_the_official_loader_reads(cluster, tmp_path):
    cluster.add_scheduler("a")
    cluster.add_nodes(1)
    env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "no_proxy": "*"}
    process = Process([sys.executable, EXAMPLE], tmp_path / "log", env)
    try:
        eventually_equal(cluster.sizes, {"a": 1})
    finally:
        process.kill()
