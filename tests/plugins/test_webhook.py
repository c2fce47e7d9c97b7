"""The webhook client against a real server: the protocol, each kind of failure, TLS and the bounds."""

import asyncio
import ssl
import tracemalloc
from contextlib import AsyncExitStack

import pytest
import trustme
from msgspec.structs import replace

from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler, SchedulerSpec
from shuffler.plugins import webhook as webhook_module
from shuffler.plugins.framework import Framework, SchedulerSet
from shuffler.plugins.handle import Handle
from shuffler.plugins.webhook import Webhook
from shuffler.plugins.webhook_config import TlsConfig, WebhookConfig
from shuffler.units import Duration
from tests.plugins.webhook_server import WebhookServer
from tests.support.waiting import consistently, eventually

NODE = Node("n", "uid", labels={"zone": "z"}, annotations={keys.OWNER: "a"})
A = Scheduler("a", labels={"tier": "1"}, annotations={"team": "x"})
YES = {"selected": True, "score": 7, "selectedClusterNames": ["a"], "error": ""}


@pytest.fixture
async def connect():
    """Gives a server, and a function that decides a node with it. `calls` are those that have a path."""

    def connect(reply, calls=("filter",), tls=None, **options):
        server = stack.enter_context(WebhookServer(reply if callable(reply) else lambda *_: reply, tls))
        paths = {f"{call}_path": f"/{call}" for call in calls}
        webhook = Webhook(WebhookConfig("w", f"{server.url}/v1/", **paths | options))
        stack.push_async_callback(webhook.close)
        framework = Framework([Handle("w", webhook, timeout=None)])
        return server, lambda node=NODE, a=A: framework.decide(node, SchedulerSet.of({a.name: a}, {}))

    async with AsyncExitStack() as stack:
        yield connect


async def test_requests_are_those_of_kubeadmiral(connect):
    server, decide = connect(YES, ["filter", "score", "select"])
    assert (await decide()).failure is None
    unit = {
        "apiVersion": "v1",
        "kind": "Node",
        "resource": "nodes",
        "name": "n",
        "labels": {"zone": "z"},
        "annotations": {keys.OWNER: "a"},
        "schedulingMode": "Duplicate",
        "maxClusters": 1,
        "currentClusters": ["a"],
    }
    cluster = {
        "apiVersion": "core.kubeadmiral.io/v1alpha1",
        "kind": "FederatedCluster",
        "metadata": {"name": "a", "labels": {"tier": "1"}, "annotations": {"team": "x"}},
        "status": {"conditions": [{"type": "Joined", "status": "True"}, {"type": "Ready", "status": "True"}]},
    }
    assert server.requests == [
        ("/v1/filter", {"schedulingUnit": unit, "cluster": cluster}),
        ("/v1/score", {"schedulingUnit": unit, "cluster": cluster}),
        ("/v1/select", {"schedulingUnit": unit, "clusterScores": [{"cluster": cluster, "score": 100}]}),
    ]
    await decide(Node("unowned"))
    assert server.requests[-1][1]["schedulingUnit"]["currentClusters"] == []


@pytest.mark.parametrize(("call", "reply"), [("filter", {}), ("select", {"selectedClusterNames": None})])
async def test_an_empty_reply_is_a_no(connect, call, reply):
    decision = await connect(reply, [call])[1]()
    assert (decision.failure, list(decision.refusals)) == (None, ["a"])


@pytest.mark.parametrize("off", ["filter", "score", "select"])
async def test_an_empty_path_turns_its_call_off(connect, off):
    calls = ["filter", "score", "select"]
    server, decide = connect(YES, calls, **{f"{off}_path": ""})
    await decide()
    assert [path for path, _ in server.requests] == [f"/v1/{call}" for call in calls if call != off]


def test_a_webhook_with_every_call_off_is_refused():
    with pytest.raises(ValueError, match="it needs one of filterPath, scorePath and selectPath"):
        WebhookConfig("w", "http://127.0.0.1", "", "", "")


@pytest.mark.parametrize(
    "reply",
    [
        {"Selected": True, "Score": 7, "SelectedClusterNames": ["a"], "Error": ""},
        {"SELECTED": True, "sCoRe": 7, "selectedclusternames": ["a"], "Details": {"selected": False}},
        {"selected": False, "Selected": True, "SELECTED": None, "score": 7, "selectedClusterNames": ["a"]},
    ],
)
async def test_keys_match_in_any_letter_case(connect, reply):
    decision = await connect(reply, ["filter", "score", "select"])[1]()
    assert (decision.failure, decision.refusals, decision.scores) == (None, {}, {"a": 100})


@pytest.mark.parametrize(
    ("call", "reply", "problem"),
    [
        *(("filter", status, f"status {status}") for status in (201, 302, 307, 500)),
        ("filter", None, "could not be reached"),
        *(("filter", reply, "malformed") for reply in (b"", b"<html>", b"null", {"selected": "false"})),
        ("filter", {"selected": True, "error": "no database"}, "reported: no database"),
        ("filter", {"Selected": False, "Error": "no database"}, "reported: no database"),
        ("filter", {"Selected": "true"}, "malformed"),
        pytest.param("filter", {"selected": True, "pad": "x" * 2**20}, "more than 1 MiB", id="large"),
        ("score", {"score": 2**63}, "malformed"),
        ("score", {"score": 0.5}, "malformed"),
        ("select", {"selectedClusterNames": ["a", "b"]}, "'b', which was not offered"),
    ],
)
async def test_a_bad_reply_is_a_failure_and_is_neither_followed_nor_cached(connect, call, reply, problem):
    server, decide = connect(reply, [call])
    decision = await decide()
    assert problem in decision.failure
    assert (decision.refusals, len(server.requests)) == ({}, 1)
    server.reply = lambda *_: YES
    assert (await decide()).group.takers is None


async def test_a_silent_server_times_out(connect):
    server, decide = connect(lambda *_: server.closing.wait() and None, http_timeout=Duration(0.1))
    assert "no answer within 0.1s" in (await decide()).failure


async def test_at_most_sixteen_requests_are_in_flight(connect):
    server, decide = connect(lambda *_: server.closing.wait() and YES, http_timeout=Duration(60))
    decisions = asyncio.gather(*(decide(Node(f"n{number}")) for number in range(40)))
    await asyncio.to_thread(eventually, lambda: len(server.requests) >= 16)
    await asyncio.to_thread(consistently, lambda: len(server.requests) == 16, duration=0.2)
    server.closing.set()
    assert [decision.failure for decision in await decisions] == [None] * 40


@pytest.mark.parametrize(
    ("node", "scheduler", "calls"),
    [
        (replace(NODE, version="9", annotations={keys.OWNER: "b"}), replace(A, version="9"), 0),
        (replace(NODE, labels={}), A, 3),
        (replace(NODE, uid="recreated"), A, 3),
        (NODE, replace(A, labels={}), 3),
        (NODE, replace(A, spec=SchedulerSpec(weight=2)), 3),
    ],
)
async def test_verdicts_hold_until_labels_or_spec_change(connect, node, scheduler, calls):
    server, decide = connect(YES, ["filter", "score", "select"])
    await decide()
    await decide(node, scheduler)
    assert len(server.requests) == 3 + calls


async def test_a_long_reply_is_not_kept(connect):
    server, decide = connect({"selectedClusterNames": ["a"] * 25_000}, ["select"])
    tracemalloc.start()
    try:
        for number in range(10):
            await decide(Node(f"n{number}"))
        snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/webhook.py")])
    finally:
        tracemalloc.stop()
    await decide(Node("n0"))
    assert len(server.requests) == 10
    assert sum(trace.size for trace in snapshot.traces) < 2**20


async def test_verdicts_about_ever_new_schedulers_do_not_pile_up(connect, monkeypatch):
    monkeypatch.setattr(webhook_module, "_MOST_CACHED_BYTES", 2000)
    server, decide = connect(YES)
    for name in (*map(str, range(30)), "0", "0"):
        await decide(NODE, Scheduler(name))
    assert len(server.requests) == 31


@pytest.mark.parametrize(
    ("changes", "works"),
    [
        ({}, True),
        ({"ca_data": b"", "server_name": "", "insecure": True}, True),
        ({"ca_data": b""}, False),
        ({"server_name": ""}, False),
        ({"cert_data": b"", "key_data": b""}, False),
    ],
)
async def test_both_ends_check_certificates(connect, changes, works):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("policy.example.com").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("shuffler.example.com")
    tls = TlsConfig(
        server_name="policy.example.com",
        ca_data=authority.cert_pem.bytes(),
        cert_data=client.cert_chain_pems[0].bytes(),
        key_data=client.private_key_pem.bytes(),
    )
    server, decide = connect(YES, tls=context, tls_config=replace(tls, **changes))
    assert ((await decide()).failure is None, bool(server.requests)) == (works, works)


def test_a_cache_that_would_ask_without_a_pause_is_refused():
    with pytest.raises(ValueError, match="cacheTTL must be at least 1s"):
        WebhookConfig("w", "http://127.0.0.1", "/filter", cache_ttl=Duration(0.01))
