"""The routing rules, as a pure function."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from shuffler.admission.router.rules import Group, Member, Route, Served, Situation, route
from shuffler.admission.values import Key, NewPod, Tie
from shuffler.api.pods import Rule

PLAIN, DEVICES = NewPod("ml"), NewPod("ml", claims_devices=True)


def members(count=4, **changes):
    return [Member(f"m{n}", f"m{n}", **changes.get(f"m{n}", {})) for n in range(count)]


def keyed(name="job", tie=Tie.ROUTE_KEY):
    return NewPod("ml", key=Key(tie, f"ml/{name}"))


def routed(pod, every, group="m0", names=None, **situation):
    served = {each.name: Served.NOW for each in every} | (names or {})
    return route(pod, Group(group, every, served), Situation(**situation))


def name_for(*args, **options):
    return routed(*args, **options).scheduler_name


def deal(group, nodes, turns):
    return Counter(name_for(PLAIN, group, nodes=nodes, turn=turn) for turn in turns)


def by_key(group, tie=Tie.ROUTE_KEY, **situation):
    return [name_for(keyed(n, tie), group, turn=n, **situation) for n in range(1000)]


def test_the_first_rule_that_applies_decides():
    pods = [replace(keyed(), claims_devices=True), keyed(), keyed(tie=Tie.TOPOLOGY), PLAIN]
    rules = [routed(pod, members(), must_preempt=True, must_wait=True).rule for pod in pods]

    assert rules == [Rule.DEVICES, Rule.KEY, Rule.TOPOLOGY, Rule.PREEMPTOR]
    assert routed(PLAIN, members(), must_wait=True).rule is Rule.FULL
    assert routed(PLAIN, members()).rule is Rule.TURN


def test_pods_that_must_wait_fill_one_live_members_backlog_after_another_and_then_take_turns():
    group, backlogs, seen = members(m0={"live": False}), Counter(), {}
    for turn in range(1068):
        backlogs[name_for(PLAIN, group, must_wait=True, backlogs=backlogs, turn=turn)] += 1
        seen[turn + 1] = dict(backlogs)

    assert seen[256] == {"m1": 256}
    assert seen[300] == {"m1": 256, "m2": 44}
    assert seen[1068] == {"m1": 356, "m2": 356, "m3": 356}


@pytest.mark.parametrize("seed", range(30))
def test_a_round_is_in_exact_proportion_and_any_part_of_one_nearly(seed):
    chance = random.Random(seed)
    group = members(chance.randint(1, 8))
    nodes = {each.name: chance.randint(1, chance.choice([3, 30, 1000])) for each in group}
    total, start = sum(nodes.values()), chance.randrange(10**6)

    assert deal(group, nodes, range(start, start + total)) == nodes
    for count in (10, 50, 200):
        dealt = deal(group, nodes, range(start, start + count))
        assert all(abs(dealt[name] - count * size / total) < 2 for name, size in nodes.items())


def test_a_pod_for_a_dead_members_nodes_goes_to_the_live_ones():
    assert deal(members(m0={"live": False}), {"m0": 5}, range(3)) == {"m1": 1, "m2": 1, "m3": 1}


def test_keys_spread_evenly_and_a_new_member_takes_only_its_share():
    four, five = by_key(members()), by_key(members(5))

    assert all(200 < count < 300 for count in Counter(four).values())
    assert {after for before, after in zip(four, five, strict=True) if before != after} == {"m4"}
    assert by_key(members(5, m4={"live": False})) == four


@pytest.mark.parametrize(
    ("tie", "followed"),
    [
        (Tie.POD_GROUP, [*Served]),
        (Tie.GANG, [*Served]),
        (Tie.ROUTE_KEY, [Served.NOW, Served.LATELY]),
        (Tie.TOPOLOGY, [Served.NOW]),
    ],
)
def test_a_key_follows_its_waiting_pods_for_as_long_as_a_split_would_be_worse(tie, followed):
    for served in Served:
        name = name_for(keyed(tie=tie), members(2), names={"m7": served}, waiting={"m7": 1})
        assert (name == "m7") == (served in followed)


def test_a_key_that_is_split_joins_the_larger_part_within_its_group():
    assert set(by_key(members(), waiting={"m1": 1, "m2": 2, "another-group": 9})) == {"m2"}
    assert by_key(members(), waiting={"m1": 1, "m2": 1}) == by_key(members(), waiting={"m2": 1, "m1": 1})


def test_a_gang_goes_where_its_pods_with_devices_would():
    assert set(by_key(members(), Tie.POD_GROUP)) == {"m0"}
    assert set(by_key(members(), Tie.GANG, has_devices=True)) == {"m0"}
    assert by_key(members(), Tie.GANG) == by_key(members(), has_devices=True) == by_key(members())


def test_preemptors_go_to_the_first_member_that_lives():
    group = members(m0={"live": False})
    assert {name_for(PLAIN, group, must_preempt=True, turn=turn) for turn in range(8)} == {"m1"}


def test_preemptors_with_a_topology_rule_join_the_others_unless_their_own_kind_waits_elsewhere():
    assert set(by_key(members(), Tie.TOPOLOGY, must_preempt=True)) == {"m0"}
    assert set(by_key(members(), Tie.TOPOLOGY, must_preempt=True, waiting={"m2": 1})) == {"m2"}
    assert by_key(members(), Tie.GANG, must_preempt=True) == by_key(members(), Tie.GANG)


@pytest.mark.parametrize("pod", [DEVICES, keyed("m0")])
def test_devices_and_the_groups_own_key_go_to_the_first_member_that_stays(pod):
    assert name_for(pod, members(64, m0={"live": False})) == "m0"
    assert name_for(pod, members(64, m0={"staying": False})) == "m1"


def test_a_pod_gets_the_name_that_the_members_process_serves():
    assert routed(PLAIN, [Member("a", "served")], "a") == Route("served", Rule.TURN)
    assert routed(keyed(), [Member("a", "served")], "a") == Route("served", Rule.KEY)


@pytest.mark.parametrize("must_preempt", [False, True])
@pytest.mark.parametrize("pod", [PLAIN, DEVICES, *(keyed(tie=tie) for tie in Tie)])
def test_a_group_whose_members_are_gone_takes_no_pod(pod, must_preempt):
    gone = members(1, m0={"live": False, "staying": False})
    assert routed(pod, gone, nodes={"m0": 1}, must_preempt=must_preempt) is None


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [({"": 1, "batch": 1}, "default-scheduler"), ({"m0": 1, "": 9}, "m0"), ({}, "m0")],
)
def test_the_default_scheduler_keeps_a_pod_whose_nodes_are_all_outside_the_group(nodes, expected):
    assert name_for(PLAIN, members(1), "default-scheduler", nodes=nodes) == expected
