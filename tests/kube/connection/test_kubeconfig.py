"""Which cluster is chosen, and what the user is told when none can be."""

import codecs
import json
import os

import pytest
import yaml

from shuffler.errors import InputError
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.http import connect
from tests.kube.connection.kubeconfigs import document, exec_user

CLUSTER = {"server": "https://127.0.0.1:6443"}
SECRET = "hunter2"
GOOD = document(CLUSTER, {"token": SECRET}, name="prüfung", namespace="ops")
TEXT = yaml.safe_dump(GOOD, allow_unicode=True)


@pytest.fixture
def pod(tmp_path, monkeypatch):
    account = tmp_path / "serviceaccount"
    account.mkdir()
    (account / "token").write_text("token")
    (account / "namespace").write_text("pods-own\n")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    return account


def test_sources_are_tried_in_order(kubeconfig, pod, monkeypatch):
    flag = kubeconfig({"server": "https://flag.test"}, file="flag")
    monkeypatch.setenv("KUBECONFIG", kubeconfig({"server": "https://variable.test"}, file="variable"))
    kubeconfig({"server": "https://home.test"}, file="home/.kube/config")

    assert load_config(flag).server.host == "flag.test"
    assert load_config().server.host == "variable.test"
    monkeypatch.setenv("KUBECONFIG", "")
    assert str(load_config().server) == "https://[fd00::1]:6443"
    assert load_config(context="test").server.host == "home.test"
    (pod / "token").unlink()
    assert load_config().server.host == "home.test"


def test_the_namespace_is_the_pods_then_the_contexts_then_default(kubeconfig, pod, monkeypatch):
    path = kubeconfig(CLUSTER, namespace="contexts")
    assert load_config(path).namespace == "pods-own"
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    assert load_config(path).namespace == "contexts"
    assert load_config(kubeconfig(CLUSTER)).namespace == "default"


def test_the_first_of_several_files_wins(kubeconfig, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    files = [
        str(tmp_path / "missing"),
        str(tmp_path / "empty"),
        kubeconfig({"server": "https://first.test"}, name="a", file="first", namespace="first"),
        kubeconfig({"server": "https://shadowed.test"}, name="a", file="shadowed", namespace="shadowed"),
        kubeconfig({"server": "https://last.test"}, name="b", file="last"),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert (load_config().server.host, load_config().namespace) == ("first.test", "first")
    assert load_config(context="b").server.host == "last.test"


def test_a_path_is_relative_to_the_file_that_holds_it(kubeconfig, tmp_path, monkeypatch):
    kubeconfig(CLUSTER | {"certificate-authority": "ca.crt"}, name="a", file="one/config")
    kubeconfig(CLUSTER, {"tokenFile": "token"}, name="b", file="two/config")
    mixed = {"contexts": [{"name": "mixed", "context": {"cluster": "a", "user": "b"}}]}
    (tmp_path / "config").write_text(json.dumps(mixed))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["config", "one/config", "two/config"]))
    settings = load_config(context="mixed")
    assert (settings.authority, settings.token_file) == (tmp_path / "one/ca.crt", tmp_path / "two/token")


SPELLINGS = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf-16-le": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "json-with-tabs": json.dumps(GOOD, indent="\t").encode("utf-8-sig"),
    "document-markers": f"---\n{TEXT}---\n".encode(),
    "nulls": TEXT.replace("    token:", "    exec: null\n    as-groups: null\n    token:").encode(),
    "date-as-name": TEXT.replace("prüfung", "2024-01-31").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_loads_however_it_was_saved(tmp_path, spelling):
    (tmp_path / "config").write_bytes(SPELLINGS[spelling])
    settings = load_config(str(tmp_path / "config"))
    assert (str(settings.server), settings.token, settings.namespace) == (CLUSTER["server"], SECRET, "ops")


def _with(cluster=None, user=None):
    return json.dumps(document(CLUSTER | (cluster or {}), user))


BAD_FILES = [
    ("", "is empty"),
    (SECRET, "Expected `object`, got `str`"),
    (f"users:\n- user:\n    token: {SECRET}: x", "not valid YAML at line 3, column 19"),
    (f"token: *{SECRET}", "not valid YAML at line 1"),
    (f"token: !!int {SECRET}", "not valid YAML"),
    ("users: &loop [*loop]", "not valid YAML"),
    (f"\0{SECRET}!", "not UTF-8 or UTF-16 text"),
    (_with(user={"token": [SECRET]}), "`$.users[0].user.token`"),
    (json.dumps(GOOD | {"users": GOOD["users"] * 2}), "two users are named 'prüfung'"),
    (json.dumps(GOOD | {"current-context": ""}), "no current-context; pass --context with one of 'prüfung'"),
    (
        json.dumps(GOOD | {"current-context": "gone"}),
        "no context 'gone'; pass --context with one of 'prüfung'",
    ),
    (json.dumps(GOOD | {"clusters": None}), "no cluster 'prüfung'"),
    (json.dumps(GOOD | {"users": None}), "no user 'prüfung'"),
    (_with({"server": ""}), "server is missing or not a URL"),
    (_with({"server": f"https://me:{SECRET}@host:port"}), "server is missing or not a URL"),
    (_with({"server": "https://two..dots"}), "server is missing or not a URL"),
    (_with({"proxy-url": f"ftp://me:{SECRET}@host"}), "proxy-url"),
    (_with({"certificate-authority": "gone.crt"}), "gone.crt: No such file"),
    (_with({"certificate-authority": "a\0b"}), "certificate-authority is not a path"),
    (_with(user={"client-key": f"LS0tLS1CRUdJT{SECRET}"}), "client-key is not a path"),
    (_with({"tls-server-name": ".test"}), "tls-server-name is not a host name"),
    (_with({"certificate-authority-data": "Z2FyYmFnZQ=="}), "certificate-authority is not a PEM certificate"),
    (_with({"certificate-authority": "ca.crt", "insecure-skip-tls-verify": True}), "remove one"),
    (_with(user={"client-key-data": SECRET}), "client-key-data is not base64"),
    (_with(user={"client-certificate": "me.crt"}), "no client-key"),
    (_with(user={"token": f"{SECRET}\nHeader: x"}), "not one line of ASCII"),
    (_with(user={"tokenFile": "gone"}), "cannot read token file"),
    (_with(user={"as": "me\nHeader: x"}), "control character"),
    (_with(user={"auth-provider": {"name": "gcp"}}), "use your provider's exec plugin"),
    (
        _with(user=exec_user("", command="no-such-login", installHint="Ask\nthe admin")),
        "cannot find the credential plugin 'no-such-login'; Ask the admin",
    ),
    (
        _with(user={"auth-provider": {"name": "oidc", "config": {"idp-certificate-authority": "gone.crt"}}}),
        "cannot read idp-certificate-authority gone.crt",
    ),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
async def test_a_bad_file_gets_one_line_with_the_cause_and_no_secret(tmp_path, content, cause):
    path = tmp_path / "config"
    path.write_text(content)
    with pytest.raises(InputError) as raised:
        async with connect(str(path)):
            pass
    [message] = str(raised.value).splitlines()
    assert cause in message
    assert f"kubeconfig {path}" in message
    assert SECRET not in message


def test_no_kubeconfig_says_how_to_give_one():
    with pytest.raises(InputError, match=r"no kubeconfig: .*\.kube/config does not exist; pass --kubeconfig"):
        load_config()


def test_a_missing_file_does_not_fall_back_to_another_cluster(kubeconfig, tmp_path, monkeypatch):
    kubeconfig(CLUSTER, file="home/.kube/config")
    with pytest.raises(InputError, match="typo: No such file"):
        load_config(str(tmp_path / "typo"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "typo"))
    with pytest.raises(InputError, match="typo: No such file"):
        load_config()
