"""A policy file reads the same however it was saved, and a bad one is refused in one line."""

import json
import socket
from datetime import date

import pytest
import yaml
from click.testing import CliRunner

from shuffler.cli import main
from shuffler.errors import InputError
from shuffler.policy import file
from tests.support.aliases import levels_of_aliases
from tests.support.controller import Controller

HEAD = "apiVersion: nodeshuffler.io/v1alpha1\nkind: ShufflerConfiguration\n"
POLICY = f"""{HEAD}spreadBy: [topology.kubernetes.io/zone]
tolerance: 2%
schedulers:
  batch:
    weight: 2
plugins:
  - name: RackAware
    args: {{note: "é 🚀"}}
"""
JSON = json.dumps(yaml.safe_load(POLICY), indent="\t")


def parse(text):
    return file.parse(text.encode(), "policy.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("text", [POLICY, f"---\n{POLICY}---\n", JSON], ids=["yaml", "dashes", "json"])
def test_it_reads_the_same_however_it_was_saved(text, newline, encoding):
    policy = file.parse(text.replace("\n", newline).encode(encoding), "policy")
    assert policy.spread_by == ("topology.kubernetes.io/zone",)
    assert policy.tolerance.of(1000) == 20
    assert policy.schedulers["batch"].weight == 2
    assert policy.plugins[0].args == {"note": "é 🚀"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_were_joined_may_each_have_a_byte_order_mark(encoding):
    parts = HEAD, "schedulers:\n", "  batch: {weight: 2}\n"
    policy = file.parse(b"".join(part.encode(encoding) for part in parts), "policy")
    assert {name: each.weight for name, each in policy.schedulers.items()} == {"batch": 2}


def test_a_slip_is_named_in_utf_16_too():
    with pytest.raises(InputError, match="indent with spaces, not tabs"):
        file.parse(f"{HEAD}schedulers:\n\tbatch:\n".encode("utf-16"), "policy")


def test_names_stay_text_and_empty_keys_and_merges_work():
    policy = parse(f"{HEAD}plugins:\nschedulers:\n  no: &big {{weight: 3}}\n  010: {{<<: *big}}\n  bare:\n")
    assert {name: s.weight for name, s in policy.schedulers.items()} == {"no": 3, "010": 3, "bare": None}


def test_a_scheduler_or_a_plugins_argument_may_be_called_group():
    policy = parse(f"{HEAD}schedulers: {{group: {{weight: 2}}}}\nplugins: [{{name: P, args: {{group: g}}}}]")
    assert (policy.schedulers["group"].weight, policy.plugins[0].args) == (2, {"group": "g"})


def test_plain_values_and_tabs_are_read_as_kubectl_reads_them():
    policy = parse(
        f"{HEAD}schedulers:\n  a: {{nodeSelector: {{matchLabels: {{since: 2025-01-01}}}}}}\n"
        "plugins:\n- name: P\t\n  args: {operator: =, shift: <<, at: 12:30,\tratio: 0.5, on: yes}\n"
    )
    assert policy.schedulers["a"].node_selector.matches({"since": "2025-01-01"})
    assert policy.plugins[0].name == "P"
    assert policy.plugins[0].args == {"operator": "=", "shift": "<<", "at": "12:30", "ratio": 0.5, "on": True}


def test_a_key_beats_a_merge_wherever_it_stands_and_a_plugin_gets_dates():
    policy = parse(f"{HEAD}plugins: [{{name: P, args: {{a: 1, <<: {{a: 2, until: 2025-01-01}}}}}}]")
    assert policy.plugins[0].args == {"a": 1, "until": date(2025, 1, 1)}


BAD = {
    "spredBy: [a]": "unknown key spredBy; did you mean spreadBy?",
    "schedulers: {a: {wieght: 2}}": "unknown key schedulers.a.wieght; did you mean weight?",
    "webhooks: [{name: a, URLPrefix: b}]": "unknown key webhooks[0].URLPrefix; did you mean urlPrefix?",
    "colour: red": "unknown key colour; expected apiVersion, kind, spreadBy",
    '"a\\nb": 1': "unknown key a\\nb",
    "spreadBy: zone": "spreadBy: Expected `array`, got `str`",
    "spreadBy: [a b]": "spreadBy: 'a b' is neither a label key",
    "tolerance: lots": "tolerance: 'lots' is neither a number of nodes (5) nor a percentage (2%)",
    "schedulers: {a: {weight: -1}}": "schedulers.a.weight: Expected `int` >= 0",
    "schedulers: {a: {group: g}}": "schedulers.a.group cannot be set in the policy file, since groups are",
    "schedulers: {a: {Adopts: [b]}}": "cluster alone; set spec.adopts on the Scheduler",
    "schedulers: {a: {grup: g}}": "unknown key schedulers.a.grup; expected weight",
    "schedulers: {a: 0}": "schedulers.a: expected a mapping of weight",
    "schedulers: {a: {nodeSelector: {matchLabels: {gpu: true}}}}": "matchLabels.gpu: expected text; put",
    "schedulers: {a: {nodeSelector: {gpu: x}}}": "unknown key schedulers.a.nodeSelector.gpu; expected match",
    "plugins: [{weight: 1}]": "plugins[0]: Object missing required field `name`",
    "plugins: [{name: a, timeout: 5}]": "plugins[0].timeout: '5' is not a duration",
    "webhooks: [{failurePolicy: fail}]": "webhooks[0].failurePolicy: expected Fail or Ignore, got 'fail'",
    "tolerance: 1\ntolerance: 2": "line 4: the key 'tolerance' is given twice",
    "tolerance: !!bool maybe": "line 3: this tag (!) is unknown or does not fit its value",
    "tolerance: 2025-13-45": "tolerance: '2025-13-45' is neither",
    "schedulers: !Ref {a: {}}": "line 3: this tag (!) is unknown",
    "spreadBy: !!map [a]": "line 3: this tag (!) is unknown or does not fit its value",
    "tolerance: !!map a": "line 3: this tag (!) is unknown or does not fit its value",
    "tolerance: !!python/name:os.getcwd": "line 3: this tag (!) is unknown",
    "tolerance: \x1b": "the control character U+001B",
    f"tolerance: {'x' * 5000}": "is neither a number of nodes",
    "---\na: b": "it holds 2 documents",
    f"a: {'[' * 200}": "nested more than 200 deep",
    f"b: {'[' * 100_000}": "nest",
    "schedulers:\n\ta: {}": "indent with spaces, not tabs",
    "```": "remove the Markdown fence",
    "tolerance:\xa01\nspreadBy: []": "replace the no-break space",
    "// note\nspreadBy: []": "a comment starts with #",
    "a: &a [*a]": "line 3: this alias follows no complete anchor",
    "a: {<<: b}": "line 3: << takes a mapping",
    "a: {[b]: c}": "line 3: a key is not text",
    levels_of_aliases("x", "[@, @, @, @, @, @, @, @, @]", 12): "aliases stand for more than 200,000 values",
    levels_of_aliases("x" * 100_000, "[@, @, @, @, @, @, @, @, @]", 3): "aliases stand for more",
    levels_of_aliases("{a: b}", "{<<: [@, @, @, @, @, @, @, @, @]}", 12): "unknown key a0",
    levels_of_aliases("deep", "[" * 150 + "@" + "]" * 150, 2): "line 5: it is nested more than 200 deep",
    "#" * 2**20: "larger than 1 MiB",
}


@pytest.fixture
def kubeconfig(tmp_path):
    """Of a server that never answers: the policy is checked before any request."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        path = tmp_path / "kubeconfig"
        path.write_text(json.dumps(config))
        yield path


def test_the_controller_does_not_start_with_a_bad_file(tmp_path, kubeconfig):
    path = tmp_path / "policy.yaml"
    path.write_text(f"{HEAD}tolerence: 1")
    process = Controller(f"--config={path}", kubeconfig=kubeconfig, log=tmp_path / "log")
    try:
        assert process.wait(60) == 2
    finally:
        process.kill()
    assert process.logs() == f"Error: policy file {path}: unknown key tolerence; did you mean tolerance?\n"


@pytest.mark.parametrize("text", BAD, ids=lambda text: ascii(text[:30]))
def test_a_bad_file_exits_2_with_one_line_that_names_the_cause(text, tmp_path, kubeconfig):
    path = tmp_path / "policy.yaml"
    path.write_bytes((HEAD + text).encode())
    result = CliRunner().invoke(main, ["status", f"--config={path}", f"--kubeconfig={kubeconfig}"])
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2
    assert line.startswith(f"Error: policy file {path}: ")
    assert BAD[text] in line
    assert len(line) < 500 + len(str(path))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "no documents"),
        (b"- a", "the top level: expected a mapping"),
        (b"spreadBy: []", "missing required field `apiVersion`"),
        (b"kind: ConfigMap", "kind: expected ShufflerConfiguration, got 'ConfigMap'"),
        (HEAD.encode() + b"\0", "the control character U.0000"),
        (b"# caf\xe9\n", "not UTF-8 or UTF-16 text, at byte 5"),
    ],
)
def test_a_file_that_is_no_policy_is_refused(content, problem):
    with pytest.raises(InputError, match=problem):
        file.parse(content, "policy.yaml")


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read the policy file .*absent: No such file"):
        file.parse(file.read(str(tmp_path / "absent")), "absent")
