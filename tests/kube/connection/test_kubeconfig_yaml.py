"""A kubeconfig's YAML means to us what it means to the real kubectl."""

import json
import subprocess

import pytest

from shuffler.errors import InputError
from shuffler.kube.connection.kubeconfig_file import read_kubeconfig
from shuffler.sandbox.binaries import kubernetes_binaries
from tests.support.aliases import levels_of_aliases

ANCHORS = "one: &one {token: first}\ntwo: &two {token: second}\nold: &word old\nnew: &word new\n"
USERS = [
    "token: =",
    "token: a\n    extensions: [{name: e, extension: {operator: =, =: <<}}]",
    "token: <<",
    "token: a\t",
    "token:\t'a'\t# note",
    "token: a\n    as: me\n    as-groups: [b,\tc]",
    "token: a\n    as: me\n    as-user-extra: {1: [b]}",
    "token: 12:30",
    "token: 0x_",
    "token: 2024-13-45",
    "token: ! 12",
    "token: !!str 12",
    "token: !!timestamp 2020-01-01",
    "token: a\n    as: me\n    as-groups: !!seq [b]\n    as-user-extra: !!map {c: [d]}",
    "token: a\n- name: unused\n  user: {exec: {apiVersion: v, command: c, interactiveMode: never}}",
    "token: !!binary YWJj",
    "token: a\n    token: b",
    "token: *word",
    "<<: [*one, *two]",
    "<<: *one\n    token: own",
    "token: own\n    <<: *one",
    "token: a\n---\n[[[",
]


@pytest.fixture(scope="module")  # So that it is looked for before HOME is hidden.
def kubectl():
    return kubernetes_binaries().kubectl


@pytest.mark.parametrize("user", USERS)
def test_the_token_is_the_one_that_kubectl_reads(kubectl, tmp_path, user):
    path = tmp_path / "config"
    path.write_text(f"{ANCHORS * ('*' in user)}users:\n- name: u\n  user:\n    {user}\n")
    command = [kubectl, "config", "view", "--raw", "-ojson", f"--kubeconfig={path}"]
    viewed = json.loads(subprocess.check_output(command, env={"HOME": str(tmp_path)}))
    assert read_kubeconfig(path).users[0].user.token == viewed["users"][0]["user"]["token"]


def test_a_byte_order_mark_may_start_any_line(tmp_path):
    path = tmp_path / "config"
    path.write_bytes("\ufeffkind: Config\n\ufeffusers: [{name: u, user: {token: a}}]\n".encode())
    assert read_kubeconfig(path).users[0].user.token == "a"


def test_an_escaped_surrogate_pair_is_refused_as_kubectl_refuses_it(kubectl, tmp_path):
    path = tmp_path / "config"
    path.write_text(json.dumps({"current-context": "🚀"}))
    command = [kubectl, "config", "view", f"--kubeconfig={path}"]
    viewed = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, check=False)
    assert "invalid Unicode character escape code" in viewed.stderr
    with pytest.raises(InputError, match="invalid Unicode character escape code"):
        read_kubeconfig(path)


def test_aliases_that_multiply_are_refused(tmp_path):
    path = tmp_path / "config"
    path.write_text(levels_of_aliases("{a: b}", "[@, @, @, @, @, @, @, @, @]", 6))
    with pytest.raises(InputError, match="its aliases stand for more than 200,000 values"):
        read_kubeconfig(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("users:\n\t- name: u\n", "line 2, column 1: .*indent with spaces, not tabs"),
        ("apiVersion:\xa0v1\nkind: Config\n", "line 1, column 1: .*replace the no-break space"),
        ('// staging\n{\n  "kind": "Config"\n}\n', "line 1, column 1: .*a comment starts with #"),
    ],
)
def test_a_common_slip_is_named(tmp_path, text, message):
    path = tmp_path / "config"
    path.write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        read_kubeconfig(path)
