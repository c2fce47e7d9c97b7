"""A Python member uses its group's nodes while the real binder leads, and its own alone when none does."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import pytest

from shuffler.participant import BindRefusedError, BindUnknownError, participate
from shuffler.sandbox.waiting import until
from testbed.router import Router
from tests.participant.conftest import PODS, add_pod
from tests.support.proxy import drop

SHORT_LEASE = (
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=1s",
)
HOST_PORT = [{"name": "c", "image": "c", "ports": [{"containerPort": 80, "hostPort": 80}]}]


@pytest.fixture
def start_binder(cluster):
    with ExitStack() as stack:
        router = Router(cluster.control_plane, ["g"], flags=SHORT_LEASE)
        yield lambda: asyncio.to_thread(stack.enter_context, router)


@pytest.fixture
def join(cluster, controller, proxy):
    @asynccontextmanager
    async def join(name):
        cluster.add_scheduler("other", group="g")
        cluster.add_scheduler("apart")
        for node, owner in {"n1": "other", "n2": name, "n3": "apart"}.items():
            cluster.add_node(node, owner=owner)
        async with participate(name, group="g", kubeconfig=str(proxy.kubeconfig)) as partition:
            await asyncio.to_thread(controller, "--no-leader-elect")
            await until(lambda: list(partition.nodes) == ["n2"])
            yield partition

    return join


async def pending(cluster, partition, scheduler, name):
    """Two of these do not fit on one node. The label keeps the router from giving it to another member."""
    metadata = {"name": name, "labels": {"nodeshuffler.io/route": "false"}}
    cluster.create(
        PODS, {"metadata": metadata, "spec": {"schedulerName": scheduler, "containers": HOST_PORT}}
    )
    return next(pod for pod in await partition.pending_pods() if pod.name == name)


def bind_a_rival(cluster, node):
    add_pod(cluster, f"rival-{node}", "other", containers=HOST_PORT, nodeName=node)


async def test_a_member_gains_its_groups_nodes_with_a_binder_and_learns_of_a_rival_from_a_refusal(
    cluster, proxy, join, start_binder
):
    async with join("a") as partition:
        alone = await pending(cluster, partition, "a", "alone")
        await partition.bind(alone, "n2")
        cluster.delete(f"{PODS}/alone?gracePeriodSeconds=0")

        router = await start_binder()
        await until(lambda: list(partition.nodes) == ["n2", "n1"])
        pod = await pending(cluster, partition, "a", "p")
        bind_a_rival(cluster, "n2")
        with pytest.raises(
            BindRefusedError, match="pod default/rival-n2 of other has taken the host port 80"
        ):
            await partition.bind(pod, "n2")
        assert [each.name for each in partition.pods("n2")] == ["rival-n2"]

        # A bind of unknown outcome, whose second try the binder refuses, is given up.
        proxy.on(drop, verb="create", resource="pods", times=1)
        with pytest.raises(BindUnknownError):
            await partition.bind(pod, "n2")
        await until(lambda: len(partition.pods("n2")) == 1)

        await partition.bind(pod, "n1")
        assert cluster.get(f"{PODS}/p")["spec"]["nodeName"] == "n1"

        router.kill()
        await until(lambda: list(partition.nodes) == ["n2"])
        with pytest.raises(BindRefusedError, match=r"members\.binder"):
            await partition.bind(await pending(cluster, partition, "a", "q"), "n2")


async def test_the_first_member_binds_without_the_binder_only_once_it_has_read_its_nodes_anew(
    cluster, join, start_binder
):
    async with join("g") as partition:
        router = await start_binder()
        await until(lambda: list(partition.nodes) == ["n2", "n1"])
        pod = await pending(cluster, partition, "g", "p")
        bind_a_rival(cluster, "n2")
        router.kill()
        with pytest.raises(BindRefusedError, match=r"members\.binder"):
            await partition.bind(pod, "n2")

        await until(lambda: list(partition.nodes) == ["n2"])
        assert [each.name for each in partition.pods("n2")] == ["rival-n2"]
        cluster.delete(f"{PODS}/rival-n2?gracePeriodSeconds=0")
        await partition.bind(pod, "n2")
