"""Each mistake is named with the nearest right name, and what is meant is left alone."""

import pytest

from shuffler.api.keys import PIN
from tests.inspection.dump.samples import json_of, node, run_on, scheduler
from tests.support.commands import write_policy

ZONE = "topology.kubernetes.io/zone"
LABELS = {ZONE: "x", "topology.kubernetes.io/region": "r", "pool": "gpu"}
NODES = [node("m", labels=LABELS), node("n")]


def warnings(objects, *flags):
    return json_of(run_on(objects, "plan", "-ojson", *flags))["warnings"]


def selecting(key, *values):
    requirement = {"key": key, "operator": "In" if values else "Exists", "values": values}
    return {"matchExpressions": [requirement]}


@pytest.mark.parametrize(
    ("selector", "why"),
    [
        ({"matchLabels": {"pol": "gpu"}}, ", as none has the label pol; did you mean pool?"),
        ({"matchLabels": {"pool": "GPU"}}, ", as none has pool=GPU; did you mean gpu?"),
        (selecting("pool", "gpus", "tpu"), ", as none has pool=gpus; did you mean gpu?"),
        (selecting("zone"), f", as none has the label zone; did you mean {ZONE}?"),
        (selecting("qqq"), ", as none has the label qqq"),
    ],
)
def test_a_selector_that_matches_nothing(selector, why):
    found = warnings([*NODES, scheduler("a"), scheduler("b", nodeSelector=selector)])
    assert found == [f"b is Active but gets no nodes: its nodeSelector matches no node{why}"]


def test_more_schedulers_than_nodes():
    [found] = warnings([*NODES, *map(scheduler, "abc")])
    assert "is Active but gets no nodes: its share is less than a node" in found


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("topology.kubernetes.io/zoen", ZONE), ("Zone", ZONE), ("capacty", "capacity"), ("Pool", "pool")],
)
def test_a_spread_key_that_no_node_has(typed, meant):
    found = warnings([*NODES, scheduler("a")], f"--spread-by={typed}")
    assert found == [f"the spreadBy key {typed} has no effect: no node has that label; did you mean {meant}?"]


def test_pins_are_counted_by_name_and_only_ten_names_are_told():
    pinned = [node(name, annotations={PIN: "Batch "}) for name in "zyx"]
    assert warnings([*pinned, scheduler("batch")]) == [
        "the pin on x and 2 more has no effect: there is no Scheduler 'Batch '; did you mean batch?"
    ]
    many = [node(f"n{number}", annotations={PIN: f"{number}" + "x" * 1000}) for number in range(50)]
    found = warnings([*many, scheduler("batch")])
    assert (len(found), max(map(len, found)) < 200) == (10, True)


def test_what_can_be_meant_gets_no_warning(tmp_path):
    policy = write_policy(
        tmp_path / "policy.yaml", spreadBy=[ZONE, "capacity"], schedulers={"a": {"weight": 1}}
    )
    retiring = scheduler("old", weight=0, nodeSelector={})
    pinned = [node("p", annotations={PIN: "old"}), node("q", annotations={PIN: ""})]
    gpu = scheduler("gpu", nodeSelector=selecting("pool"))
    assert warnings([*NODES, *pinned, scheduler("a"), gpu, retiring], f"--config={policy}") == []
    assert warnings([scheduler("a")], f"--config={policy}") == ["there is no Node or NMNode in the files"]


@pytest.mark.parametrize(("pin", "problem"), [("a", None), ("old", "old is Draining")])
def test_explain_says_why_a_pin_has_no_effect(pin, problem):
    objects = [node("n", annotations={PIN: pin}), scheduler("a"), scheduler("old", weight=0)]
    told = json_of(run_on(objects, "explain", "n", "-ojson"))
    assert (told["pin"], told.get("pinProblem")) == (pin, problem)
