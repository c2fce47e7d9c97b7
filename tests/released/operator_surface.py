"""Describes what an operator relies on: commands, chart values, and what the running servers say."""

import json
from pathlib import Path

import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from shuffler.cli import load_command, main
from shuffler.sandbox.process import free_port
from testbed.router import Router
from tests.released.snapshots import FLAGS, handoffs, restore, shuffler
from tests.support.waiting import eventually

_VALUES = Path(__file__).parents[2] / "manifests/chart/values.yaml"
_RETUNED = ("image.tag", "resources.", "router.resources.")  # Any release may change these defaults.
_FIXED_LABELS = ("name", "reason", "result", "state")  # Queries select by their values.
_METRICS_ROUTES = ("/metrics", "/healthz", "/readyz")
_PAGE_ROUTES = ("/", "/detail.js", "/dom.js", "/icon.svg", "/map.js", "/page.js", "/style.css")
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def commands(command=main, name="shuffler"):
    """A command's `usage` is its arguments and required flags, so that a new one of those is a break."""
    parameters = [parameter.to_info_dict() for parameter in command.params]
    arguments = [each for each in parameters if each["param_type_name"] == "argument"]
    options = [each for each in parameters if each["param_type_name"] == "option"]
    usage = [each["name"] if each["required"] else f"[{each['name']}]" for each in arguments]
    surface = {name: {"usage": " ".join(usage + [each["opts"][0] for each in options if each["required"]])}}
    for option in options:
        facts = {
            "type": "flag" if option["is_flag"] else option["type"]["name"].replace("path", "text"),
            "default": option["default"],
        }
        extras = {
            "choices": list(option["type"].get("choices", ())),
            "repeatable": option["multiple"],
            "variable": option["envvar"],
        }
        facts |= {fact: value for fact, value in extras.items() if value}
        surface |= {f"{name} {flag}": facts for flag in option["opts"]}
        surface |= {f"{name} {flag}": {"negates": option["opts"][0]} for flag in option["secondary_opts"]}
    for subcommand in map(load_command, getattr(command, "commands", ())):
        surface |= commands(subcommand, f"{name} {subcommand.name}")
    return surface


def chart():
    return {
        path: {"type": _TYPES.get(type(value))}
        | ({} if isinstance(value, dict | list) or path.startswith(_RETUNED) else {"default": value})
        for path, value in _fields(yaml.safe_load(_VALUES.read_text()))
    }


def running(cluster, controller):
    """The metrics, routes and JSON fields, from a controller that is in the middle of a rebalance.

    A group is added last, for the metrics that only a group and its router have.
    """
    restore(cluster, "handoffs")
    page = f"127.0.0.1:{free_port()}"
    started = controller(*FLAGS, f"--ui-address={page}")
    routes, fields = {}, {}

    def get(path, address=page, **query):
        with requests.Session() as session:
            session.trust_env = False
            response = session.get(f"http://{address}{path}", params=query, timeout=60)
        route = f"GET {path}" + (f"?{'&'.join(query)}" if query else "")
        kind = response.headers["Content-Type"].partition(";")[0]
        routes[route] = {"status": response.status_code, "type": kind}
        if kind == "application/json":
            _note_fields(fields, route, response.json())
        return response

    def command(*arguments):
        output = shuffler(cluster, *arguments, FLAGS[0], "-o", "json")
        _note_fields(fields, f"shuffler {arguments[0]}", json.loads(output))

    moving = next(node for node, handoff in handoffs(cluster).items() if not handoff["answers"])
    eventually(lambda: "services" in cluster.sizes() and started.metric("shuffler_partition_nodes"))
    for path in _METRICS_ROUTES:
        get(path, started.address)
    for path in _PAGE_ROUTES:
        get(path)
    decision = eventually(lambda: get("/api/overview").json()["decisions"])[0]
    get("/api/decision", number=decision["number"])
    get("/api/search", q="node")
    get("/api/node", name=moving)
    get("/api/node")  # An error has fields too.
    get("/api/plan", add="analytics")
    get("/api/plan", remove="services")
    get("/api/plan", weight="services=9")
    command("explain", moving)
    command("plan", "--add-scheduler=analytics")
    shuffler(cluster, "pause")
    eventually(lambda: started.metric("shuffler_paused"))
    get("/api/overview")
    command("status")
    cluster.add_scheduler("shards", group="shards")
    with Router(cluster.control_plane, ["shards"]) as router:
        eventually(lambda: started.metric("shuffler_pods_watched"))
        texts = {"metrics": started.get("/metrics").text, "router metrics": router.get("/metrics")}
    return {section: _metrics(text) for section, text in texts.items()} | {"routes": routes, "json": fields}


def _metrics(text):
    surface = {}
    for family in text_string_to_metric_families(text):
        labels = {label for sample in family.samples for label in sample.labels.items()}
        facts = {"type": family.type, "labels": sorted({key for key, _ in labels})}
        for fixed in _FIXED_LABELS:
            if values := sorted(value for key, value in labels if key == fixed):
                facts[f"label {fixed}"] = values
        surface[family.name + "_total" * (family.type == "counter")] = facts
    return surface


def _note_fields(surface, source, document):
    """A field that was only ever null has no type."""
    for path, value in _fields(document):
        facts = surface.setdefault(f"{source} .{path}", {})
        if value is not None:
            facts["type"] = _TYPES[type(value)]


def _fields(value, path=""):
    """Every nested value with its path, such as `moves[].to`."""
    if path:
        yield path, value
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, f"{path}[]")
