"""Plugins loaded into the real command, by name from the policy file and by a program of one's own."""

import json

from tests.support.waiting import eventually, eventually_equal

MODULE = """
import threading

class Fragile:
    def __init__(self, favourite):
        self.favourite = favourite

    def filter(self, node, scheduler):
        match node.name:
            case "raises":
                raise KeyError("rack")
            case "hangs":
                threading.Event().wait()
            case "nonsense":
                return "no"
        return scheduler.name == self.favourite
"""

PROGRAM = """
from shuffler import new_command
from shuffler import with_plugin
from shuffler import with_plugin_extenders
from shuffler.plugins import Override

class OnlyA:
    async def filter(self, node, scheduler):
        return scheduler.name == "a"

    def post_bind(self, node, scheduler):
        print(f"bound {node.name} to {scheduler.name}", flush=True)

class ExceptGuests:
    def after_filter(self, node, scheduler, answer):
        return Override(scheduler.name == "b") if node.name == "guest" else None

new_command(with_plugin("OnlyA", OnlyA), with_plugin_extenders("OnlyA", ExceptGuests))()
"""


def test_a_plugin_named_by_module_may_fail_on_some_nodes_and_the_process_still_stops(
    cluster, controller, tmp_path
):
    (tmp_path / "site_rules.py").write_text(MODULE)
    plugins = [{"name": "site_rules:Fragile", "args": {"favourite": "b"}, "timeout": "1s"}]
    file = {"apiVersion": "nodeshuffler.io/v1alpha1", "kind": "ShufflerConfiguration", "plugins": plugins}
    (tmp_path / "policy.json").write_text(json.dumps(file))
    cluster.add_schedulers("a", "b")
    for name in ("raises", "hangs", "nonsense", "fine"):
        cluster.add_node(name, owner="a")
    shuffler = controller("--config", tmp_path / "policy.json", env={"PYTHONPATH": str(tmp_path)})

    eventually_equal(cluster.owners, {"raises": "a", "hangs": "a", "nonsense": "a", "fine": "b"})
    assert shuffler.metric("shuffler_plugin_failures_total", plugin="site_rules:Fragile") >= 3
    assert "Plugin site_rules:Fragile failed" in shuffler.logs()
    shuffler.terminate()
    assert shuffler.returncode == 0
    assert "Traceback" not in shuffler.logs()


def test_a_program_of_a_few_lines_runs_its_plugin_and_extender(cluster, controller):
    cluster.add_schedulers("a", "b")
    for name in ("one", "two", "guest"):
        cluster.add_node(name)
    shuffler = controller(program=["-c", PROGRAM])
    eventually_equal(cluster.owners, {"one": "a", "two": "a", "guest": "b"})
    eventually(lambda: "bound guest to b" in shuffler.logs())
    assert shuffler.metric("shuffler_plugin_failures_total", plugin="OnlyA") == 0
