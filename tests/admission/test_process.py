"""The router as a server: bad input, its certificate, and what pods see when it fails or stops."""

import base64
import json
import signal
import socket
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from http.client import HTTPResponse

import pytest
import trustme
from yarl import URL

from shuffler.admission.webhook import MOST_BYTES
from shuffler.api.keys import ROUTE
from shuffler.sandbox.process import Process, free_port
from shuffler.sandbox.router import ROUTER
from tests.admission.certificates import write_certificate
from tests.admission.pods import MEMBERS, REQUIRED, add_members, dealt, metric, pod
from tests.admission.reviews import connect, post, review
from tests.support.waiting import eventually, eventually_equal

EVENLY = dict.fromkeys(MEMBERS, 2)


def test_bad_input_gets_an_answer_that_names_the_cause(cluster, router):
    add_members(cluster)
    running = router()
    deep = review("X").replace('"X"', "[" * 100_000 + "]" * 100_000)
    wrong = [b"", b"\xff", b"[]", b"{}", json.dumps(pod()), review(pod(), uid=None), deep]

    for body in [*wrong, review(pod()).replace("k8s.io/v1", "k8s.io/v1beta1")]:
        status, text = post(running, body)
        assert (status, b"is not an AdmissionReview" in text) == (400, True), body[:100]
    status, text = post(running, None, **{"Content-Length": str(MOST_BYTES + 1)})
    assert (status, str(MOST_BYTES).encode() in text) == (413, True)
    assert post(running, iter([b" " * MOST_BYTES, b" "]))[0] == 413

    values = {"key": "a", "operator": "In", "values": [str(n) for n in range(10_000)]}
    vast = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [values]}]}}}
    unreadable = [None, 1, {}, pod(nodeSelector=[]), pod(metadata={"labels": {"a": 1}}), pod(affinity=vast)]
    for body in [*map(review, unreadable), review(pod(), kind={"kind": "Job"})]:
        status, text = post(running, body)
        assert (status, json.loads(text)["response"]) == (200, {"uid": "7", "allowed": True})
    assert metric(running, "shuffler_router_skipped_pods_total", reason="unreadable") == 7
    assert post(running, b"junk", **{"Content-Encoding": "gzip"})[0] == 400
    assert "Traceback" not in running.process.output()

    for body in (pod(nodeName="node"), pod(metadata={"labels": {ROUTE: "false"}})):
        assert "patch" not in json.loads(post(running, review(body))[1])["response"]
    assert metric(running, "shuffler_router_skipped_pods_total", reason="exempt") == 2

    with ExitStack() as unfinished:
        for _ in range(3):
            unfinished.callback((connection := connect(running)).close)
            connection.request("POST", "/route", b"{", {"Content-Length": str(MOST_BYTES)})
        large = review(pod()) + " " * 70_000
        eventually(lambda: post(running, large)[0] == 503)
        assert post(running, review(pod()))[0] == 200
    eventually(lambda: post(running, large)[0] == 200)


def test_every_pod_is_created_while_the_router_is_frozen_or_dead(cluster, router):
    add_members(cluster)
    running = router()

    running.process.signal(signal.SIGSTOP)
    assert dealt(cluster, pod(), 1) == {"shards": 1}
    running.process.signal(signal.SIGCONT)
    eventually_equal(lambda: dealt(cluster, pod()), EVENLY)

    running.process.kill()
    assert dealt(cluster, pod()) == {"shards": 8}
    running.start()
    assert dealt(cluster, pod()) == EVENLY


def test_a_new_certificate_is_served_without_a_restart(cluster, router):
    add_members(cluster)
    running = router()

    (running.directory / "tls.key").unlink()
    eventually(lambda: "tls.key: No such file" in running.process.output())
    assert post(running, review(pod()))[0] == 200
    assert dealt(cluster, pod()) == EVENLY

    authority, expiry = trustme.CA(), datetime(2100, 1, 1, tzinfo=UTC)
    bundle = base64.b64encode(authority.cert_pem.bytes()).decode()
    change = [{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]
    cluster.kubectl("patch", "mutatingwebhookconfiguration", ROUTER, "--type=json", "-p", json.dumps(change))
    eventually_equal(lambda: dealt(cluster, pod()), {"shards": 8})
    write_certificate(running.directory, authority, not_after=expiry)

    eventually_equal(lambda: dealt(cluster, pod()), EVENLY)
    assert metric(running, "shuffler_router_certificate_expiry_timestamp_seconds") == expiry.timestamp()


@pytest.mark.usefixtures("new_interpreters")
def test_sigterm_finishes_the_review_in_flight(cluster, router):
    add_members(cluster)
    running, body = router(), review(pod()).encode()
    connection = connect(running)
    connection.request("POST", "/route", None, {"Content-Length": str(len(body)), "Expect": "100-continue"})
    assert b"100 Continue" in connection.sock.recv(1000)

    running.process.signal(signal.SIGTERM)
    eventually_equal(lambda: running.get("/readyz"), "not ready: stopping\n")
    connection.sock.sendall(body)

    response = HTTPResponse(connection.sock)
    response.begin()
    assert "patch" in json.load(response)["response"]
    assert response.headers["Connection"] == "close"
    assert running.process.wait(30) == 0
    connection.close()


def test_connections_that_never_shake_hands_are_capped(cluster, router, stack):
    add_members(cluster)
    running = router()
    address = ("127.0.0.1", URL(running.url).port)

    oldest, *_ = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(520)]

    assert oldest.recv(1) == b""
    assert "Too many connections" in running.process.output()
    eventually_equal(lambda: dealt(cluster, pod()), EVENLY)


def test_it_is_not_ready_and_changes_no_pod_until_its_cache_is_filled(cluster, router, stack, tmp_path):
    add_members(cluster)
    running, port = router(), free_port()
    running.process.kill()
    nobody = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token="wrong")
    flags = [f"--kubeconfig={nobody}", f"--cert-dir={running.directory}", f"--address=127.0.0.1:{port}"]
    metrics = f"--metrics-address=127.0.0.1:{URL(running.metrics_url).port}"
    process = Process([sys.executable, "-m", "shuffler", "router", metrics, *flags], tmp_path / "log")
    stack.callback(process.kill)

    eventually(lambda: "Starting" in process.output())

    assert running.get("/readyz").startswith("not ready: ")
    assert "patch" not in json.loads(post(running, review(pod()), port)[1])["response"]
    assert metric(running, "shuffler_router_skipped_pods_total", reason="not_ready") == 1
