"""Every form of a dump gives the same plan, and a damaged one gives its cause and place."""

import itertools
import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from shuffler.cli import looking, main
from shuffler.inspection.dump import cluster
from tests.inspection.dump.samples import as_json, as_yaml, json_of, listed, node, run_on, scheduler, sizes
from tests.support.aliases import levels_of_aliases
from tests.support.limits import run_in_little_memory

NODES = [node("n1", "a"), node("n2", "a"), node("n3", "a"), node("n4", "a"), node("n5"), node("123")]
SCHEDULERS = [scheduler("a"), scheduler("b", weight=2)]
ALL = NODES + SCHEDULERS
JSON, YAML = as_json(listed(ALL)), as_yaml(listed(ALL))
NODE_LIST = listed([{"metadata": each["metadata"]} for each in NODES], "NodeList")
OTHERS = [
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "n1"}, "spec": {"weight": "heavy"}},
    {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "disk"}},
    {"apiVersion": "config.openshift.io/v1", "kind": "Scheduler", "metadata": {"name": "cluster"}},
]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans from files with these contents, named 0, 1 and so on."""
    monkeypatch.chdir(tmp_path)

    def run(*contents):
        for number, content in enumerate(contents):
            (tmp_path / str(number)).write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["plan", "-ojson", *(f"-f{n}" for n in range(len(contents)))])

    return run


def assert_usual_plan(result):
    found = json_of(result)
    assert (sizes(found, "nodes"), sizes(found), len(found["moves"])) == ({"a": 4}, {"a": 2, "b": 4}, 4)
    assert found == json_of(run_on(ALL, "plan", "-ojson"))
    assert result.stderr == ""


def refusal(result):
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    return line.removeprefix("Error: ")


@pytest.mark.parametrize("write", [as_json, as_yaml])
@pytest.mark.parametrize(
    "files",
    [
        pytest.param([listed(ALL)], id="List"),
        pytest.param([listed(ALL[::-1])], id="another order"),
        pytest.param([NODE_LIST, listed(SCHEDULERS)], id="NodeList without kinds"),
        pytest.param(ALL, id="one object a file"),
        pytest.param([listed(OTHERS + ALL)], id="other kinds"),
        pytest.param([listed(ALL), NODES[0]], id="equal copies"),
        pytest.param([listed([]), listed(None), listed(ALL)], id="empty lists"),
    ],
)
def test_any_arrangement_of_the_objects_gives_the_same_plan(plan, write, files):
    assert_usual_plan(plan(*map(write, files)))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("---\n" + "---\n# nothing\n---\n".join(map(as_yaml, ALL)) + "---\n", id="documents"),
        pytest.param("---\n".join(map(as_yaml, [NODE_LIST, listed(SCHEDULERS)])), id="YAML lists"),
        pytest.param("".join(map(as_json, [NODE_LIST, *SCHEDULERS])), id="JSON objects"),
        pytest.param("".join(map(json.dumps, ALL)), id="JSON objects on one line"),
    ],
)
def test_documents_may_follow_one_another(plan, text):
    assert_usual_plan(plan(text))


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_from_windows_give_the_same_plan(plan, text, encoding):
    assert_usual_plan(plan(text.replace("\n", "\r\n").encode(encoding)))


@pytest.mark.parametrize(
    "write",
    [as_json, json.dumps, lambda each: f"---\n{as_yaml(each)}", lambda each: f"{as_yaml(each)}---\n"],
    ids=["json", "json on one line", "yaml after ---", "yaml before ---"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_each_have_a_byte_order_mark_may_be_joined(plan, write, encoding):
    assert_usual_plan(plan(b"".join(write(listed(each)).encode(encoding) for each in (NODES, SCHEDULERS))))


REFUSALS = {
    "table": ("NAME   STATUS   AGE\nn1     Ready    1d\n", "line 1: this is kubectl's table"),
    "table from PowerShell": ("NAME   AGE\r\n".encode("utf-16"), "line 1: this is kubectl's table"),
    "names": ("node/n1\nnode/n2\n", "line 1: this is kubectl's table"),
    "empty": ("\n", "it is empty"),
    "prose": ("\nerror from server\n", "line 2: expected a Kubernetes object"),
    "half a character": ("{}".encode("utf-16")[:-1], "it is cut off, or is not UTF-8 or UTF-16 text"),
    "binary": (b"\x1f\x8b\x08\xff", "it holds the control character U+001F; save it as UTF-8 text"),
    "Latin-1": (b"# caf\xe9 \n" + YAML.encode(), "it is not UTF-8 or UTF-16 text, at byte"),
    "bad JSON": ('{\n"kind": Node}', "line 2: JSON is malformed"),
    "bad JSON further on": ('{"kind": "Pod"}\n\n{"kind": Node}', "line 3: JSON is malformed"),
    "no kind further on": ('\n{"kind":\n"Pod"}\n\n  {}', "line 5: this object has no kind"),
    "kind that is no UTF-8": (b'{"kind": "\xff"}', "line 1: "),
    "no kind": ('{"metadata": {}}', "line 1: this object has no kind"),
    "misspelt kind": (
        as_yaml(node("n") | {"kind": "node "}),
        "line 1: the kind 'node ' must be written Node",
    ),
    "no name": (as_yaml(node("")), "line 1: this Node has no name"),
    "wrong type": (as_json(listed([node("n", labels=[1])])), "item 1 of the list at line 1: this Node is"),
    "no separator": (as_yaml(NODES[0]) + as_yaml(NODES[1]), "line 9: the key 'apiVersion' is given twice"),
    "items by alias": ("a: &a [{kind: Node}]\nitems: *a\nkind: List", "line 1: its items must be a list"),
    "JSON list in a list": (as_json(listed([listed(ALL)])), "item 1 of the list at line 1: this List has"),
    "YAML list in a list": (as_yaml(listed([listed(ALL)])), "line 3: this List has no items, or is inside"),
    "aliases": (
        levels_of_aliases("x", "[@, @, @, @, @, @, @, @, @]", 6),
        "line 7: its aliases stand for more",
    ),
    "deep JSON": ('{"a":' * 100_000, "it is nested too deeply"),
    "deep closed YAML": ("a: " + "[" * 200 + "]" * 200, "line 1: it is nested more than 200 deep"),
    "deep YAML": ("a: " + "[" * 100_000, "line 1: it is nested more than 200 deep"),
}


@pytest.mark.parametrize(("content", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_is_no_dump_is_refused_with_the_cause(plan, content, message):
    assert refusal(plan(content)).startswith(f"0: {message}")


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
def test_a_list_that_is_cut_off_anywhere_in_its_items_is_refused(plan, text):
    for end in range(text.index("items") + 6, text.rindex("List") + 4, 29):
        line = text.count("\n", 0, end) + 1
        assert refusal(plan(text[:end])).startswith(f"0: line {line}: the file is cut off")


def test_two_different_copies_of_a_node_are_refused_with_both_places(plan):
    assert refusal(plan(JSON, as_yaml(node("n2", "b")))) == (
        "1: line 1: Node n2 differs from its copy in 0, item 2 of the list at line 1"
    )


def test_a_file_that_is_missing_or_too_large_is_refused(tmp_path):
    path = tmp_path / "dump"
    assert "No such file" in refusal(CliRunner().invoke(main, ["plan", f"-f{path}"]))
    with path.open("wb") as sparse:
        sparse.truncate(cluster.MOST_BYTES + 1)
    assert refusal(CliRunner().invoke(main, ["plan", f"-f{path}"])) == f"{path}: it is larger than 2 GiB"


def test_the_size_limit_holds_for_standard_input(monkeypatch):
    monkeypatch.setattr(cluster, "MOST_BYTES", 100)
    assert refusal(run_on(ALL, "plan")).startswith("standard input: it is larger than")


def test_json_may_be_nested_deeply(plan):
    assert_usual_plan(plan(JSON + '{"kind": "Pod", "spec": ' + "[" * 199 + "]" * 199 + "}"))


def test_yaml_labels_without_quotes_stay_text(plan):
    labels = "{a: yes, b: 1.30, c: 2025-01-01}"
    assert json_of(plan(f"kind: Node\nmetadata: {{name: n, labels: {labels}}}"))["unplaceable"] == 1


def test_yaml_may_have_anchors_merges_tabs_and_a_plain_equals_sign(plan):
    text = """\
kind: List
items:
- &first {kind: Node, metadata: {name: n1, labels: &labels {zone: =}}}\t
- {<<: *first, metadata: {name: n2, labels: *labels}}
"""
    assert json_of(plan(text))["unplaceable"] == 2


LABELS = {f"label-{n}": "x" for n in range(10_000)}


def test_labels_that_aliases_multiply_are_refused_before_they_take_memory(tmp_path):
    items = "".join(f"- metadata: {{name: n{n}, labels: *all}}\n" for n in range(10_000))
    (tmp_path / "dump").write_text(f"kind: NodeList\nlabels: &all {json.dumps(LABELS)}\nitems:\n{items}")
    result = run_in_little_memory("plan", f"-f{tmp_path / 'dump'}")
    assert result.returncode == 2
    assert "its aliases stand for more than 200,000 values" in result.stderr


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
def test_a_long_read_shows_progress_on_stderr(plan, monkeypatch, text):
    monkeypatch.setattr(looking, "time", SimpleNamespace(monotonic=itertools.count(step=5).__next__))
    result = plan(text)
    assert sizes(json_of(result)) == {"a": 2, "b": 4}
    shown = [int(line.removeprefix("Reading 0: ").rstrip("%")) for line in result.stderr.splitlines()]
    assert shown == sorted(shown)
    assert shown[0] < 50 < shown[-1]


def test_heartbeats_are_judged_against_the_newest_in_the_files():
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "beat", "namespace": "here"},
        "spec": {"holderIdentity": "x", "renewTime": "2020-01-01T12:00:00.000000Z"},
    }
    schedulers = [
        scheduler("leased", lease={"namespace": "here", "name": "beat"}),
        scheduler("unlisted", lease={"namespace": "there", "name": "beat"}),
        scheduler("recent", "2020-01-01T11:59:50Z"),
        scheduler("late", "2020-01-01T11:58:30Z"),
        scheduler("dead", "2020-01-01T11:00:00Z"),
    ]
    result = run_on([*map(node, "wxyz"), lease, *schedulers], "plan", "-ojson")
    assert {row["name"]: row["state"] for row in json_of(result)["schedulers"]} == {
        **dict.fromkeys(["leased", "unlisted", "recent"], "Active"),
        "late": "Unknown",
        "dead": "Inactive",
    }
    assert (
        result.stderr == "Warning: the Lease there/beat is not in the files, so unlisted counts as Active\n"
    )


@pytest.mark.parametrize(("objects", "missing"), [(NODES, "Scheduler"), (SCHEDULERS, "Node or NMNode")])
def test_a_forgotten_kind_gets_a_warning(objects, missing):
    result = run_on(objects, "plan")
    assert (result.exit_code, result.stderr) == (0, f"Warning: there is no {missing} in the files\n")


def test_a_scheduler_with_an_invalid_spec_is_unknown_and_the_warning_says_why():
    result = run_on([*NODES, scheduler("a", weight="2")], "plan", "-ojson")
    assert json_of(result)["schedulers"][0]["state"] == "Unknown"
    assert result.stderr.startswith("Warning: the spec of a is invalid: ")
    assert "weight" in result.stderr
