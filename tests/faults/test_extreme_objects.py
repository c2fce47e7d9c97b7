"""Objects that are as deep or as large as the API server allows are read like any other."""

import asyncio
from dataclasses import replace

import pytest

from shuffler.admission.wire.binding import binder_pods
from shuffler.kube import client as client_module
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.kube.resources import BY_KIND_WITH_STATUS, NODES
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.nodes import node_body
from tests.support.deep import create_deep
from tests.support.pods import PODS, add_pod

SUMMARIES = binder_pods(lambda: None).within("default")


@pytest.fixture
async def connection(cluster):
    async with connect(str(cluster.kubeconfig)) as connection:
        yield connection
    for collection in (f"{PODS}?gracePeriodSeconds=0", NODES.path()):  # `reset` could not read them.
        assert cluster.request("DELETE", collection).ok


async def test_a_deep_pod_counts_however_it_is_read(cluster, connection):
    client, body = Client(connection), pod_body("deep", "other", 3)
    body["spec"]["nodeName"] = "node"
    async with client.watch(SUMMARIES, await client.version(SUMMARIES), 60) as events:
        create_deep(cluster, PODS, body)
        add_pod(cluster, "plain", "other", nodeName="node")
        watched, following = [(await anext(events)).object for _ in range(2)]

    while len(cached := (await client.list_cached(SUMMARIES, "spec.nodeName=node")).items) < 2:  # noqa: ASYNC110
        await asyncio.sleep(0.01)

    assert dict(watched.needs.requests)["cpu"] == 3000
    assert cached == (await client.list(SUMMARIES)).items == [watched, following]
    assert await client.get(SUMMARIES, "deep") == await client.patch(SUMMARIES, "deep", {}) == watched
    assert await client.has_reached(SUMMARIES, watched.version)


async def test_a_deep_node_is_listed_and_patched(cluster, connection):
    client = Client(connection)
    create_deep(cluster, NODES.path(), node_body("deep"))
    cluster.add_node("plain")

    for resource in (NODES, BY_KIND_WITH_STATUS["Node"]):
        assert [node.name for node in (await client.list(resource)).items] == ["deep", "plain"]
        patched = await client.patch(resource, "deep", {"metadata": {"labels": {"a": "b"}}})
        assert patched.labels["a"] == "b"


class Measured:
    """A transport that notes the length of each answer that is read."""

    def __init__(self, connection):
        self._connection, self.namespace, self.sizes = connection, connection.namespace, []

    async def send(self, request):
        response = await self._connection.send(request)
        self.sizes.append(len(response.body))
        return response


async def test_a_page_is_bounded_in_bytes_unless_it_has_one_object(cluster, connection, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_BYTES", 100_000)
    padding = {"a-huge": 200_000} | {f"b-{n}": 30_000 for n in range(6)} | {f"c-{n:02}": 0 for n in range(30)}
    for name, size in padding.items():
        add_pod(cluster, name, "other", nodeName="node", metadata={"annotations": {"padding": "x" * size}})

    for read in (Client.list, Client.list_cached):
        transport = Measured(connection)
        listing = await read(Client(transport), SUMMARIES, "spec.nodeName=node")

        assert [pod.name for pod in listing.items] == [f"default/{name}" for name in padding]
        assert sum(size > 100_000 for size in transport.sizes) == 1
        assert len(transport.sizes) < len(padding) / 2  # Pages grow again behind the large pods.


async def test_the_bodies_of_a_page_are_not_all_decoded_at_once(cluster, connection):
    alive = []

    class Body(SUMMARIES.body):
        def __post_init__(self):
            alive.append(self.metadata.name)

    def convert(body):
        assert alive == [body.metadata.name]
        return alive.pop()

    for name in "abc":
        add_pod(cluster, name, "other", marked=False)
    listing = await Client(connection).list(replace(SUMMARIES, body=Body, convert=convert))
    assert listing.items == ["a", "b", "c"]
