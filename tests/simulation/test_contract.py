"""One set of expectations, through the real client, for both the in-memory API and kube-apiserver."""

import asyncio
import random
from dataclasses import replace

import pytest

from shuffler.kube import client as client_module
from shuffler.kube.claims import VOLUME_CLAIMS
from shuffler.kube.client import Client, named
from shuffler.kube.errors import ConflictError, ExpiredError, NotFoundError
from shuffler.kube.http import connect
from shuffler.kube.pods import POD_DETAILS as PODS
from shuffler.kube.resources import CNRS, LEASES, NM_NODES, NODE_PARTITIONS, NODES, SCHEDULERS
from shuffler.runtime.timing import wall_clock
from tests.simulation.api import MemoryApi
from tests.simulation.network import Link

ABSENT = replace(NM_NODES, api_version="absent.example.com/v1"), replace(NM_NODES, plural="absentees")
every_kind = pytest.mark.parametrize(
    "kind", [NODES, NM_NODES, CNRS, SCHEDULERS, LEASES.within("default")], ids=lambda kind: kind.plural
)


@pytest.fixture(params=["memory", "real"])
def server(request):
    if request.param == "real":
        return request.getfixturevalue("cluster")
    api = MemoryApi(wall_clock)
    api.absent = {kind.path() for kind in ABSENT}
    return api


@pytest.fixture
async def client(server):
    if isinstance(server, MemoryApi):
        yield Client(Link(server, random.Random(0)))
    else:
        async with connect(str(server.kubeconfig)) as connection:
            yield Client(connection)


def create(client, kind, name, **annotations):
    return client.create(kind, {"metadata": {"name": name, "annotations": annotations}})


def annotate(client, kind, seen, **annotations):
    patch = {"metadata": {"resourceVersion": seen.version, "annotations": annotations}}
    return client.patch(kind, seen.name, patch)


async def changes(events, count):
    found = []
    async for event in events:
        if event.type != "BOOKMARK":
            found.append(event)
        if len(found) == count:
            break
    return found


@every_kind
async def test_a_patch_merges_and_applies_only_to_the_version_that_it_names(client, kind):
    first = await create(client, kind, "a", kept="1", dropped="2")
    second = await annotate(client, kind, first, dropped=None, added="3")
    assert second.annotations == {"kept": "1", "added": "3"}
    assert int(second.version) > int(first.version)
    with pytest.raises(ConflictError):
        await annotate(client, kind, first, kept="4")
    assert await annotate(client, kind, second, kept="1") == second
    assert await client.get(kind, "a") == second


async def test_a_dry_run_shows_what_a_patch_would_store_and_stores_nothing(client):
    first = await create(client, NODES, "a")
    would_be = await client.patch(NODES, "a", {"metadata": {"annotations": {"added": "1"}}}, dry_run=True)
    assert (would_be.annotations, would_be.version) == ({"added": "1"}, first.version)
    assert await client.get(NODES, "a") == first


@every_kind
async def test_a_name_is_taken_until_it_is_deleted_and_then_names_another_object(client, kind):
    first = await create(client, kind, "a")
    with pytest.raises(ConflictError):
        await create(client, kind, "a")
    await client.delete(kind, "a")
    assert await client.get(kind, "a") is None
    with pytest.raises(NotFoundError):
        await annotate(client, kind, first, key="1")
    assert (await create(client, kind, "a")).uid != first.uid
    with pytest.raises(ConflictError):
        await annotate(client, kind, first, key="1")


@every_kind
async def test_a_watch_shows_the_selected_changes_after_its_version_in_order(client, kind):
    created = await create(client, kind, "a")
    changed = await annotate(client, kind, created, key="1")
    async with client.watch(kind, created.version, 60, named("a")) as events:
        await create(client, kind, "b")
        await client.delete(kind, "a")
        again = await create(client, kind, "a")
        seen = await changes(events, 3)
    assert [event.type for event in seen] == ["MODIFIED", "DELETED", "ADDED"]
    assert (seen[0].object, seen[1].object.uid, seen[2].object) == (changed, created.uid, again)
    assert int(changed.version) < int(seen[1].object.version) < int(again.version)


async def test_a_list_is_whole_and_sorted_over_its_pages_and_can_select_a_name(client, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    created = {name: await create(client, NODES, name) for name in "daceb"}
    listing = await client.list(NODES)
    assert listing.items == [created[name] for name in "abcde"]
    assert int(listing.version) >= int(created["b"].version)
    assert (await client.list(NODES, named("c"))).items == [created["c"]]


@pytest.fixture
async def create_in(client):
    """Creates pods or claims, and deletes them afterwards."""
    specs = {
        PODS: {"containers": [{"name": "main", "image": "none"}]},
        VOLUME_CLAIMS: {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    created = []

    async def create_in(kind, namespace, name):
        created.append((kind.within(namespace), name))
        return await client.create(kind.within(namespace), {"metadata": {"name": name}, "spec": specs[kind]})

    yield create_in
    for kind, name in created:
        await client.patch(kind, name, {"metadata": {"finalizers": None}})
        await client.delete(kind, name)


@pytest.mark.parametrize("kind", [PODS, VOLUME_CLAIMS], ids=lambda kind: kind.plural)
async def test_a_cluster_wide_list_or_watch_shows_a_name_in_each_namespace(client, create_in, kind):
    version = (await client.list(kind, named("twin"))).version
    public, default = [await create_in(kind, namespace, "twin") for namespace in ("kube-public", "default")]
    assert (await client.list(kind, named("twin"))).items == [default, public]
    assert (await client.list(kind.within("default"), named("twin"))).items == [default]
    async with client.watch(kind, version, 60, named("twin")) as events:
        assert [event.object for event in await changes(events, 2)] == [public, default]


async def test_a_pod_that_a_selector_ceases_to_select_is_shown_as_deleted(client, create_in):
    selector = f"{named('job')},status.phase!=Succeeded,status.phase!=Failed"
    created = await create_in(PODS, "default", "job")
    assert created.wait
    assert (await client.list(PODS, selector)).items == [created]
    finished = await client.patch(PODS.within("default"), "job", {"status": {"phase": "Failed"}}, "status")
    assert (await client.list(PODS, selector)).items == []
    async with client.watch(PODS, created.version, 60, selector) as events:
        [event] = await changes(events, 1)
    assert (event.type, event.object.version, event.object.wait) == (
        "DELETED",
        finished.version,
        created.wait,
    )


async def test_status_is_written_through_its_subresource_alone(client):
    body = {"metadata": {"name": "a"}, "status": {"nodes": 1}}
    assert (await client.create(NODE_PARTITIONS, body)).status.nodes == 0
    assert (await client.patch(NODE_PARTITIONS, "a", {"status": {"nodes": 2}})).status.nodes == 0
    patch = {"metadata": {"labels": {"key": "1"}}, "status": {"nodes": 3}}
    stored = await client.patch(NODE_PARTITIONS, "a", patch, "status")
    assert (stored.status.nodes, stored.labels) == (3, {})


async def test_a_quiet_watch_ends_at_its_timeout_with_nothing_but_bookmarks(client):
    version = (await create(client, NODES, "a")).version
    await create(client, SCHEDULERS, "a")
    async with client.watch(NODES, version, 4) as events:
        seen = [event async for event in events]
    assert all(event.type == "BOOKMARK" and int(event.object.version) >= int(version) for event in seen)


async def test_a_version_in_the_future_has_not_been_reached(client):
    version = (await create(client, NODES, "a")).version
    assert await client.has_reached(NODES, version)
    assert not await client.has_reached(NODES, str(int(version) + 10**9))


async def test_a_watch_from_a_forgotten_version_expires_inside_its_stream(client, server):
    await create(client, SCHEDULERS, "a")
    if isinstance(server, MemoryApi):
        server.compact()  # The real one's history of a custom resource starts with its CRD.
    async with asyncio.timeout(60), client.watch(SCHEDULERS, "1", 60) as events:
        with pytest.raises(ExpiredError):
            await changes(events, 1)


@pytest.mark.parametrize("kind", ABSENT, ids=["group", "resource"])
async def test_a_kind_that_is_not_installed_is_not_found(client, kind):
    assert await client.get(kind, "a") is None
    with pytest.raises(NotFoundError):
        await client.list(kind)
    with pytest.raises(NotFoundError):
        async with client.watch(kind, "1", 60):
            pass
