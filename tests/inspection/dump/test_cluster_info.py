"""What the real `kubectl cluster-info dump` writes gives the plan of the live cluster."""

import codecs
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from click.testing import CliRunner

from shuffler.cli import main
from tests.inspection.dump.samples import as_json, as_yaml, json_of, listed, node, scheduler, sizes
from tests.support.api import NODES

PODS = "/api/v1/namespaces/default/pods"
START, END = (f"==== {word} logs for container c of pod default/p ====\n" for word in ("START", "END"))
# Objects that are not the cluster's, another container's markers, and no text or line break at the end.
LOG = f'{json.dumps(node("logged"))}\n---\n{as_yaml(node("logged"))}{END}{START}[{{"'.encode() + b"\x1b\xe9\0"


class Kubelet(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(LOG)

    def log_message(self, *_):
        """The dump shows what was asked."""


@pytest.fixture
def pod_with_logs(cluster):
    """On a node whose kubelet is a server of ours."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with HTTPServer(("127.0.0.1", 0), Kubelet) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        cluster.add_node("talker")
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        cluster.patch(f"{NODES}/talker/status", {"status": status})
        containers = [{"name": name, "image": "none"} for name in ("one", "two")]
        spec = {"nodeName": "talker", "containers": containers, "terminationGracePeriodSeconds": 0}
        cluster.create(PODS, {"metadata": {"name": "talker"}, "spec": spec})
        yield
        cluster.delete(f"{PODS}/talker")
        server.shutdown()


def plan(*flags, **options):
    return CliRunner().invoke(main, ["plan", "-ojson", *flags], **options)


@pytest.mark.usefixtures("pod_with_logs")
@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize("target", ["stdout", "directory"])
def test_a_cluster_info_dump_gives_the_plan_of_the_live_cluster(cluster, tmp_path, form, target):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(5, owner="a", full_size=True)
    (tmp_path / "rest").write_text(cluster.kubectl("get", "nmnodes,schedulers,leases", "-A", "-ojson"))
    live = json_of(plan(f"--kubeconfig={cluster.kubeconfig}"))
    assert sizes(live) == {"a": 3, "b": 3}

    command = [cluster.control_plane.binaries.kubectl, "cluster-info", "dump", f"-o{form}"]
    command += ["--namespaces=default,kube-system"]  # So that lists follow the logs too.
    env = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(tmp_path)}
    if target == "stdout":
        printed = subprocess.check_output(command, env=env)
        assert printed.count(LOG) == 2
        result = plan("-f-", f"-f{tmp_path / 'rest'}", input=printed)
    else:
        subprocess.check_output([*command, f"--output-directory={tmp_path / 'dump'}"], env=env)
        result = plan(f"-f{tmp_path / 'dump'}", f"-f{tmp_path / 'rest'}")
    assert json_of(result) | {"stateSource": live["stateSource"]} == live


OBJECTS = listed([node("n"), scheduler("a")])


@pytest.mark.parametrize("write", [as_json, as_yaml])
def test_logs_are_skipped_however_a_shell_saved_them(write):
    text = f"{write(OBJECTS)}{START}café\n{END}".replace("\n", "\r\n")
    no_text = codecs.BOM_UTF8 + text.encode().replace("é".encode(), b"\xe9")
    for content in (text.encode("utf-16"), no_text):
        assert sizes(json_of(plan("-f-", input=content))) == {"a": 1}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (f"{START}one\n{END}{START}two\n", "line 5: the file is cut off: this container's log has no"),
        (f"{START}one\n{END}{{}}", "line 5: this object has no kind"),
    ],
)
def test_a_refusal_counts_the_lines_of_logs(rest, message):
    result = plan("-f-", input=f"{json.dumps(OBJECTS)}\n{rest}")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_directory_stands_for_the_dumps_that_are_directly_in_it(tmp_path):
    (tmp_path / "inner.json").mkdir()
    for name in ("inner.json/nodes.json", "notes.txt", "._nodes.json"):
        (tmp_path / name).write_text("no dump")
    result = plan(f"-f{tmp_path}")
    assert result.exit_code == 2
    assert "no .json, .yaml or .yml file is directly in this directory" in result.stderr

    (tmp_path / "nodes.JSON").write_text(as_json(node("n")))
    (tmp_path / "schedulers.yml").write_text(as_yaml(scheduler("a")))
    assert sizes(json_of(plan(f"-f{tmp_path}"))) == {"a": 1}
