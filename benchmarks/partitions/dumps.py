"""Times `shuffler plan -f`, from the start of the process to its exit, on dumps of two sizes."""

import json
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import yaml

from benchmarks.measuring.report import Row, table
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import SCHEDULERS
from testbed.nodes import node_body

_TARGETS_NODES = 5000
_TARGETS = {"json": 2.0, "yaml": 20.0}
_OWNERS = ("s0", "s1", "s2", "s3")
_LIST = {  # What kubectl writes before, between and after the items.
    "json": ('{\n    "apiVersion": "v1",\n    "items": [\n', ",\n", '\n    ],\n    "kind": "List"\n}\n'),
    "yaml": ("apiVersion: v1\nitems:\n", "", "kind: List\n"),
}


def measure(nodes: int, runs: int) -> str:
    return table(
        _row(form, size, runs, target if size == _TARGETS_NODES else None)
        for form, target in _TARGETS.items()
        for size in (nodes, 10 * nodes)
    )


def _row(form: str, nodes: int, runs: int, target: float | None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"dump.{form}")
        _write(path, form, nodes)
        name = f"`plan -f`, {nodes:,} nodes as {form.upper()} ({path.stat().st_size / 1e6:.0f} MB)"
        return Row(name, "s", [_time_plan(path, nodes) for _ in range(runs)], at_most=target)


def _write(path: Path, form: str, nodes: int) -> None:
    def item(body: dict[str, object]) -> str:
        if form == "yaml":
            return yaml.safe_dump([body])
        return textwrap.indent(json.dumps(body, indent=4, sort_keys=True), " " * 8)

    body = node_body("NODE-NAME", annotations={keys.OWNER: "OWNER-NAME"}, full_size=True)
    template = item({"apiVersion": "v1", "kind": "Node", **body})
    scheduler = {"apiVersion": SCHEDULERS.api_version, "kind": SCHEDULERS.kind}
    before, between, after = _LIST[form]
    with path.open("w") as file:
        file.write(before)
        for index in range(nodes):
            owner = _OWNERS[index % len(_OWNERS)]
            file.write(
                template.replace("NODE-NAME", f"node-{index:06}").replace("OWNER-NAME", owner) + between
            )
        file.write(between.join(item({**scheduler, "metadata": {"name": name}}) for name in _OWNERS) + after)


def _time_plan(path: Path, nodes: int) -> float:
    command = [sys.executable, "-m", "shuffler", "plan", f"-f{path}", "--add-scheduler=new", "-ojson"]
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False)
    elapsed = time.perf_counter() - start
    if result.returncode:
        raise ShufflerError(f"shuffler plan failed: {result.stderr.strip()}")
    moves, expected = len(json.loads(result.stdout)["moves"]), nodes // (len(_OWNERS) + 1)
    if moves != expected:
        raise ShufflerError(f"shuffler plan printed {moves} moves, not {expected}")
    return elapsed
