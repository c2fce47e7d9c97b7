"""With `labelNodes`, a label on each node follows its owner."""

from click.testing import CliRunner

from shuffler.api import keys
from shuffler.cli import main
from tests.support.cluster import NODES, SCHEDULERS
from tests.support.waiting import eventually_equal


def labels(cluster, key=keys.LABEL):
    return {name: node.get("labels", {}).get(key) for name, node in cluster.metadata().items()}


def test_the_label_comes_with_the_owner_is_repaired_and_goes_with_the_setting(cluster, controller):
    def set_label(name, value):
        cluster.patch(f"{NODES}/{name}", {"metadata": {"labels": {keys.LABEL: value}}})

    names, longest = cluster.add_nodes(4, labels={"zone": "z"}), "b" * 63
    cluster.add_scheduler("a", labelNodes=True, handoff="Immediate")
    recorder = cluster.record()
    controller()
    eventually_equal(lambda: labels(cluster), dict.fromkeys(names, "a"))
    cluster.add_scheduler(longest, labelNodes=True)
    eventually_equal(cluster.sizes, {"a": 2, longest: 2})
    owners = cluster.owners()
    assert labels(cluster) == owners
    assert len(recorder.writes()) == len(recorder.moves()) == 6

    set_label(names[0], None)
    set_label(names[1], "stranger")
    eventually_equal(lambda: labels(cluster), owners)

    cluster.patch(f"{SCHEDULERS}/a", {"spec": {"labelNodes": None}})
    remaining = {name: None if owner == "a" else owner for name, owner in owners.items()}
    eventually_equal(lambda: labels(cluster), remaining)
    cluster.delete_scheduler(longest)
    eventually_equal(lambda: labels(cluster), dict.fromkeys(names))
    assert cluster.sizes() == {"a": 4}
    assert {node["labels"]["zone"] for node in cluster.metadata().values()} == {"z"}


def test_the_groups_label_comes_with_the_owner_is_repaired_and_follows_the_spec(cluster, controller):
    names = cluster.add_nodes(4)
    cluster.add_scheduler("a", group="g", labelNodes=True)
    cluster.add_scheduler("b", group="g")
    recorder = cluster.record()
    controller()
    eventually_equal(lambda: labels(cluster, keys.GROUP), dict.fromkeys(names, "g"))
    assert len(recorder.writes()) == len(recorder.moves()) == 4

    for name, value in zip(names, [None, "stranger"], strict=False):
        cluster.patch(f"{NODES}/{name}", {"metadata": {"labels": {keys.GROUP: value}}})
    eventually_equal(lambda: labels(cluster, keys.GROUP), dict.fromkeys(names, "g"))

    for group in ("h", None):
        cluster.patch(f"{SCHEDULERS}/b", {"spec": {"group": group}})
        expected = {name: "g" if owner == "a" else group for name, owner in cluster.owners().items()}
        eventually_equal(lambda: labels(cluster, keys.GROUP), expected)


def test_cleanup_removes_the_labels_and_every_key_of_a_handoff_and_a_loan(cluster):
    theirs = {"example.com/rack": "7"}
    handoff = dict.fromkeys((keys.HANDOFF, keys.LOAN, *keys.ANSWERS), "1")
    cluster.add_node("n", owner="a", annotations=theirs | handoff, labels={keys.LABEL: "a", "zone": "z"})
    cluster.add_node("labelled", labels={keys.GROUP: "g"})
    result = CliRunner().invoke(main, ["cleanup", "--yes", f"--kubeconfig={cluster.kubeconfig}"])
    assert result.exit_code == 0, result.output
    node = cluster.metadata()["n"]
    assert node["annotations"] == theirs
    assert (node["labels"].get(keys.LABEL), node["labels"]["zone"]) == (None, "z")
    assert keys.GROUP not in cluster.metadata()["labelled"].get("labels", {})


def test_cleanup_removes_the_binders_taint_and_no_other(cluster):
    def cleanup(flag):
        return CliRunner().invoke(main, ["cleanup", flag, f"--kubeconfig={cluster.kubeconfig}"]).output

    def taints():
        return {each["metadata"]["name"]: each["spec"].get("taints") for each in cluster.get(NODES)["items"]}

    held = {"key": keys.HELD, "effect": "PreferNoSchedule"}
    theirs = {"key": "example.com/gone", "effect": "NoExecute", "timeAdded": "2020-01-01T00:00:00Z"}
    before = {"both": [held, theirs], "held": [held], "theirs": [theirs]}
    for name, its in before.items():
        cluster.add_node(name, owner="a" if name == "both" else None)
        cluster.patch(f"{NODES}/{name}", {"spec": {"taints": its}})
    assert ("from 2 Nodes" in cleanup("--dry-run"), taints()) == (True, before)
    assert cleanup("--yes") == "Removed the controller's keys from 2 Nodes.\n"
    assert taints() == {"both": [theirs], "held": None, "theirs": [theirs]}
    assert cleanup("--yes") == "Nothing to remove.\n"
