"""The Python in the docs that is no file in examples/ works as it is shown."""

import asyncio
import re
import runpy
import sys
import textwrap
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from shuffler import participant, plugins
from shuffler.plugins import interface
from shuffler.sandbox.waiting import until
from tests.participant.conftest import PODS, add_pod

ROOT = Path(__file__).parents[2]


def first_block(page):
    return re.search(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)[
        1
    ]


async def test_the_schedulers_loop_binds_a_pod_and_marks_one_that_fits_nowhere(cluster, controller):
    def choose(partition, pod):
        free = [name for name in partition.nodes if not partition.pods(name)]
        return free[0] if free and pod.name == "small" else None

    names = {name: getattr(participant, name) for name in participant.__all__}
    names |= {"asyncio": asyncio, "suppress": suppress, "choose": choose}
    names["participate"] = partial(participant.participate, kubeconfig=str(cluster.kubeconfig))
    exec("async def schedule():\n" + textwrap.indent(first_block("participant.md"), "    "), names)

    cluster.add_node("n", owner="batch-2")
    for name in ("small", "large"):
        add_pod(cluster, name, "batch-2")
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(names["schedule"]())
        await asyncio.to_thread(controller, "--no-leader-elect")
        await until(lambda: cluster.get(f"{PODS}/small")["spec"].get("nodeName") == "n")
        await until(lambda: "no node has room" in str(cluster.get(f"{PODS}/large")["status"]))
        running.cancel()
    cluster.delete(f"{PODS}?gracePeriodSeconds=0")


def test_a_program_with_a_plugin_built_in_is_the_whole_command(cluster, monkeypatch, capsys):
    class Audit:
        def after_filter(self, node, scheduler, answer):
            return plugins.Override(plugins.Refuse("not audited")) if scheduler.name == "b" else None

    rack_aware = runpy.run_path(str(ROOT / "examples/rack-aware/rack_aware.py"))["RackAware"]
    cluster.add_schedulers("a", "b")
    cluster.add_node("n", labels={"rack": "r1"})
    monkeypatch.setattr(sys, "argv", ["mine", "explain", "n", f"--kubeconfig={cluster.kubeconfig}"])
    with pytest.raises(SystemExit, match="0"):
        exec(first_block("plugins.md"), {"RackAware": partial(rack_aware, "rack"), "Audit": Audit})
    output = capsys.readouterr().out
    assert "r1" in output
    assert "not audited" in output


def test_all_that_the_reference_for_plugins_defines_can_be_imported():
    defined = re.findall(r"^class (\w+)", Path(interface.__file__).read_text(), re.MULTILINE)
    assert set(plugins.__all__) == {*defined, "Node", "Scheduler", "decide"}
