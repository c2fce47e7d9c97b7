"""A Python scheduler as a member of a group: it joins, adopts names, and marks the pods that do not fit."""

import pytest

from shuffler.participant import InputError, Pod, ShufflerError, participate
from tests.participant.conftest import PODS, add_pod
from tests.support.api import SCHEDULERS
from tests.support.cluster import definition

LONG_AGO = "2025-01-01T00:00:00Z"
MARK = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


@pytest.fixture
def join(cluster):
    """As an administrator, since the shipped RBAC does not let a participant mark pods."""
    yield lambda **options: participate("a", kubeconfig=str(cluster.kubeconfig), **options)
    cluster.delete(f"{PODS}?gracePeriodSeconds=0")


def conditions(cluster, name):
    return cluster.get(f"{PODS}/{name}")["status"].get("conditions", [])


async def test_a_member_serves_adopted_names_and_stays_one_until_it_says_otherwise(cluster, proxy):
    async def start(**options):
        async with participate("a", kubeconfig=str(proxy.kubeconfig), **options) as partition:
            spec = cluster.get(f"{SCHEDULERS}/a")["spec"]
            return spec.get("group"), {pod.name for pod in await partition.pending_pods()}

    for name in ("a", "retired", "other"):
        add_pod(cluster, name, name)
    assert await start(group="g", adopts={"retired"}) == ("g", {"a", "retired"})
    assert await start() == ("g", {"a", "retired"})
    assert await start(adopts=[]) == ("g", {"a"})
    assert await start(spec={"group": None}) == (None, {"a"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": "No Name"}, "spec.group"),
        ({"adopts": ["b"]}, "adopts needs group"),
        ({"group": "g", "adopts": "retired"}, "takes a list"),
        ({"group": "g", "spec": {"group": "h"}}, "group is given both"),
    ],
)
async def test_a_bad_membership_names_its_cause(join, options, cause):
    with pytest.raises(InputError, match=cause):
        await join(**options).__aenter__()


async def test_a_crd_that_knows_no_groups_is_named(cluster, join):
    fields = definition(SCHEDULERS)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    cluster.install_scheduler_spec(
        {"type": "object", "properties": {"handoff": fields["properties"]["handoff"]}}
    )
    with pytest.raises(ShufflerError, match=r"drops spec\.group"):
        await join(group="g").__aenter__()


async def test_a_mark_keeps_its_time_and_other_conditions_and_is_not_written_twice(cluster, join):
    theirs = {"type": "example.com/gate", "status": "True"}
    add_pod(cluster, "p")
    cluster.patch(f"{PODS}/p/status", {"status": {"conditions": [theirs]}})
    async with join(group="g") as partition:

        async def mark(message):
            await partition.mark_unschedulable(*await partition.pending_pods(), message)
            return conditions(cluster, "p")

        kept, first = await mark("no room")
        assert theirs.items() <= kept.items()
        assert (MARK | {"message": "no room"}).items() <= first.items()
        assert first["lastTransitionTime"] > LONG_AGO
        old = first | {"lastTransitionTime": LONG_AGO}
        cluster.patch(f"{PODS}/p/status", {"status": {"conditions": [old]}})
        assert await mark("no GPU") == [old | {"message": "no GPU"}]
        versions = cluster.resource_versions(PODS)
        await mark("no GPU")
        assert cluster.resource_versions(PODS) == versions


async def test_a_pod_that_was_bound_or_deleted_since_the_list_is_not_marked(cluster, join):
    add_pod(cluster, "bound")
    add_pod(cluster, "deleted")
    async with join(group="g") as partition:
        bound, deleted = await partition.pending_pods()
        cluster.create(f"{PODS}/bound/binding", {"metadata": {"name": "bound"}, "target": {"name": "n"}})
        cluster.delete(f"{PODS}/deleted")
        for pod in (bound, deleted):
            await partition.mark_unschedulable(pod, "no room")
        assert [each["status"] for each in conditions(cluster, "bound")] == ["True"]
        with pytest.raises(InputError, match="a version"):
            await partition.mark_unschedulable(Pod("bound", namespace="default"), "no room")


@pytest.fixture
def may_mark(cluster):
    """The right that docs/participant.md tells users to add."""
    name, account = "node-shuffler-member", "node-shuffler-participants:participant"
    cluster.kubectl("create", "clusterrole", name, "--verb=patch", "--resource=pods/status")
    cluster.kubectl(
        "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={account}"
    )
    yield
    for collection in ("clusterrolebindings", "clusterroles"):
        cluster.delete(f"/apis/rbac.authorization.k8s.io/v1/{collection}/{name}")


@pytest.mark.usefixtures("may_mark")
async def test_the_documented_right_is_enough_to_mark_a_pod(cluster, proxy):
    add_pod(cluster, "p")
    async with participate("a", kubeconfig=str(proxy.kubeconfig)) as partition:
        await partition.mark_unschedulable(*await partition.pending_pods(), "no room")
    assert MARK.items() <= conditions(cluster, "p")[0].items()
