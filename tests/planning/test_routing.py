"""The routing rules, as a pure function."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from shuffler.api.routing import NewPod, Route, Rule
from shuffler.planning.routing import Member, route

PLAIN, DEVICES = NewPod("ml"), NewPod("ml", claims_devices=True)


def members(count=4, **changes):
    return [Member(f"m{n}", f"m{n}", **changes.get(f"m{n}", {})) for n in range(count)]


def deal(group, nodes, turns):
    return Counter(route(PLAIN, "m0", group, nodes, turn).scheduler_name for turn in turns)


def by_key(group):
    return [route(replace(PLAIN, key=str(n)), "m0", group, {}, n).scheduler_name for n in range(1000)]


def test_the_first_rule_that_applies_decides():
    pod, rules = NewPod("ml", claims_devices=True, key="job", spans_nodes=True), []
    for field, value in (("namespace", "ml"), ("claims_devices", False), ("key", ""), ("spans_nodes", False)):
        pod = replace(pod, **{field: value})
        rules.append(route(pod, "m0", members(), {}, 0).rule)

    assert rules == [Rule.DEVICES, Rule.KEY, Rule.TOPOLOGY, Rule.TURN]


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
    assert by_key(members(5, m4={"staying": False})) == four
    assert by_key(members(m1={"live": False})) == four


@pytest.mark.parametrize("pod", [DEVICES, replace(PLAIN, key="m0")])
def test_devices_and_the_groups_own_key_go_to_the_first_member_that_stays(pod):
    assert route(pod, "m0", members(64, m0={"live": False}), {}, 1).scheduler_name == "m0"
    assert route(pod, "m0", members(64, m0={"staying": False}), {}, 1).scheduler_name == "m1"


def test_a_pod_gets_the_name_that_the_members_process_serves():
    assert route(PLAIN, "a", [Member("a", "served")], {"a": 1}, 0) == Route("served", Rule.TURN)


@pytest.mark.parametrize("pod", [PLAIN, DEVICES, replace(PLAIN, key="job"), replace(PLAIN, spans_nodes=True)])
def test_a_group_whose_members_are_gone_takes_no_pod(pod):
    assert route(pod, "m0", members(1, m0={"live": False, "staying": False}), {"m0": 1}, 0) is None


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [({None: 1, "batch": 1}, "default-scheduler"), ({"m0": 1, None: 9}, "m0"), ({}, "m0")],
)
def test_the_default_scheduler_keeps_a_pod_whose_nodes_are_all_outside_the_group(nodes, expected):
    assert route(PLAIN, "default-scheduler", members(1), nodes, 0).scheduler_name == expected
