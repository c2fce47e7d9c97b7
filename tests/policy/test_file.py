"""A policy file reads the same however it was saved, and a bad one is refused in one line."""

import json
import socket

import pytest
import yaml
from click.testing import CliRunner

from shuffler.cli import main
from shuffler.errors import InputError
from shuffler.policy import file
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


def test_names_stay_text_and_empty_keys_and_merges_work():
    policy = parse(f"{HEAD}plugins:\nschedulers:\n  no: &big {{weight: 3}}\n  010: {{<<: *big}}\n  bare:\n")
    assert {name: s.weight for name, s in policy.schedulers.items()} == {"no": 3, "010": 3, "bare": None}


def aliases(first, each, count):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {each.replace('@', f'*a{n}')}\n" for n in range(count)
    )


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
    "schedulers: {a: 0}": "schedulers.a: expected a mapping of weight",
    "schedulers: {a: {nodeSelector: {matchLabels: {gpu: true}}}}": "matchLabels.gpu: expected text; put",
    "schedulers: {a: {nodeSelector: {gpu: x}}}": "unknown key schedulers.a.nodeSelector.gpu; expected match",
    "plugins: [{weight: 1}]": "plugins[0]: Object missing required field `name`",
    "plugins: [{name: a, timeout: 5}]": "plugins[0].timeout: '5' is not a duration",
    "webhooks: [{failurePolicy: fail}]": "webhooks[0].failurePolicy: expected Fail or Ignore, got 'fail'",
    "tolerance: 1\ntolerance: 2": "line 4: the key 'tolerance' is given twice",
    "tolerance: !!bool maybe": "line 3: this is not a valid bool",
    "tolerance: 2025-13-45": "line 3: this is not a valid timestamp",
    "tolerance: !!map [a]": "line 3: expected a mapping",
    "tolerance: !!python/name:os.getcwd": "line 3: could not determine a constructor",
    "tolerance: \x1b": "the control character U+001B",
    f"tolerance: {'x' * 5000}": "is neither a number of nodes",
    "---\na: b": "it holds 2 documents",
    f"a: {'[' * 60}": "nested more than 50 deep",
    f"b: {'[' * 100_000}": "nest",
    "schedulers:\n\ta: {}": "indent with spaces, not tabs",
    "```": "remove the Markdown fence",
    "tolerance:\xa01\nspreadBy: []": "replace the no-break space",
    "// note\nspreadBy: []": "a comment starts with #",
    "a: &a [*a]": "with its aliases expanded",
    aliases("x", "[@, @, @, @, @, @, @, @, @]", 12): "with its aliases expanded",
    aliases("x" * 100_000, "[@, @, @, @, @, @, @, @, @]", 3): "with its aliases expanded",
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
        (b"# caf\xe9\n", "not UTF-8 or UTF-16 text, at byte 5"),
    ],
)
def test_a_file_that_is_no_policy_is_refused(content, problem):
    with pytest.raises(InputError, match=problem):
        file.parse(content, "policy.yaml")


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read the policy file .*absent: No such file"):
        file.read(str(tmp_path / "absent"))
