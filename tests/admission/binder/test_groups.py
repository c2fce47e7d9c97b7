"""Which members need a leader, and which nodes a member may bind to."""

import pytest

from shuffler.admission.binder.groups import Groups
from shuffler.api.binding import Node, Result
from shuffler.api.objects import Scheduler, SchedulerSpec


def member(name, group="shards", **spec):
    return Scheduler(name, spec=SchedulerSpec(group=group, **spec))


def groups_of(*schedulers):
    groups = Groups()
    groups.update(schedulers)
    return groups


def account(name):
    return f"system:serviceaccount:kube-system:kube-scheduler-{name}"


GROUPS = groups_of(
    member("other"), member("shards", adopts=("retired",)), member("apart", None), member("gpu", "gpu")
)


@pytest.mark.parametrize(
    ("user", "needed"),
    [
        (account("other"), True),
        (account("shards"), False),
        (account("apart"), False),
        (account("unknown"), False),
        ("system:kube-scheduler", False),
        ("oidc:kube-scheduler-other", False),
    ],
)
def test_only_a_member_other_than_the_first_needs_a_leader(user, needed):
    assert GROUPS.needs_leader(user) is needed


def test_every_member_needs_a_leader_if_the_cluster_has_its_own_scheduler_for_the_group():
    assert groups_of(member("only", "default-scheduler")).needs_leader(account("only"))


def test_a_member_that_was_deleted_is_forgotten():
    groups = groups_of(member("shards"), member("other"))
    groups.update([member("shards")])
    assert not groups.needs_leader(account("other"))


@pytest.mark.parametrize(("scheduler", "owner"), [("other", "apart"), ("other", "gpu"), ("retired", "gpu")])
def test_a_member_is_refused_a_node_that_has_left_its_group(scheduler, owner):
    verdict = GROUPS.refusal(scheduler, Node("n1", owner=owner))
    assert verdict.result is Result.GROUP
    assert verdict.reason == f"n1 has left the group shards, and belongs to {owner}"


@pytest.mark.parametrize(
    ("scheduler", "owner"),
    [("other", "shards"), ("other", ""), ("other", "unknown"), ("apart", "shards"), ("unknown", "shards")],
)
def test_no_other_bind_is_refused_for_its_group(scheduler, owner):
    assert GROUPS.refusal(scheduler, Node("n1", owner=owner)) is None
