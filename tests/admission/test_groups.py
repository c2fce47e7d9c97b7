"""Which members need a leader, and which nodes a member may bind to."""

import pytest

from shuffler.admission.binder.judge import group_refusal
from shuffler.admission.binder.verdict import Result
from shuffler.admission.groups import Groups
from shuffler.admission.values import Bind, Node
from shuffler.api import keys
from shuffler.api.objects import Scheduler, SchedulerSpec


def member(name, group="shards", **spec):
    return Scheduler(name, spec=SchedulerSpec(group=group, **spec))


def groups_of(*schedulers):
    groups = Groups()
    groups.update(schedulers)
    return groups


def account(name):
    return f"system:serviceaccount:kube-system:kube-scheduler-{name}"


def bind_of(user, **fields):
    return Bind("default", "p", "", "n1", user, **fields)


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
    assert GROUPS.needs_leader(bind_of(user)) is needed
    assert GROUPS.needs_leader(bind_of(user, needs_binder=True))


def test_every_member_needs_a_leader_if_the_cluster_has_its_own_scheduler_for_the_group():
    assert groups_of(member("only", "default-scheduler")).needs_leader(bind_of(account("only")))


def test_a_member_that_was_deleted_is_forgotten():
    groups = groups_of(member("shards"), member("other"))
    groups.update([member("shards")])
    assert not groups.needs_leader(bind_of(account("other")))


@pytest.mark.parametrize(("scheduler", "owner"), [("other", "apart"), ("other", "gpu"), ("retired", "gpu")])
def test_a_member_is_refused_a_node_that_has_left_its_group(scheduler, owner):
    verdict = group_refusal(GROUPS, scheduler, Node("n1", owner=owner))
    assert verdict.result is Result.GROUP
    assert verdict.reason == f"n1 has left the group shards, and belongs to {owner}"


@pytest.mark.parametrize(
    ("owner", "label", "refused"),
    [
        ("deleted", "gpu", True),
        ("deleted", "shards", False),
        ("shards", "gpu", False),
        ("gpu", "shards", True),
    ],
)
def test_the_label_says_whose_a_node_is_once_its_owner_has_gone(owner, label, refused):
    assert (
        bool(group_refusal(GROUPS, "other", Node("n1", labels={keys.GROUP: label}, owner=owner))) is refused
    )


@pytest.mark.parametrize(
    ("scheduler", "owner"),
    [("other", "shards"), ("other", ""), ("other", "unknown"), ("apart", "shards"), ("unknown", "shards")],
)
def test_no_other_bind_is_refused_for_its_group(scheduler, owner):
    assert group_refusal(GROUPS, scheduler, Node("n1", owner=owner)) is None
