"""How many members a measurement calls for."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from shuffler.admin.group_config import member_name
from shuffler.admission.router.rules import Group, Member, Situation, route
from shuffler.admission.values import Key, NewPod, Tie
from shuffler.advice.advice import advise
from shuffler.advice.measurement import Limit, Measurement
from shuffler.advice.mix import Mix

EXTENDER = Measurement(1000, throttled=0, queued=3, cycle=0.05, in_extenders=0.049, has_extender=True)
CPU = Measurement(1000, throttled=0, queued=3, cycle=0.01, by_node=0.008, nodes=5000, nodes_scored=500)


def advised(measured, rate, pods=()):
    return advise(measured, Mix(pods), rate, ["batch"])


@pytest.mark.parametrize(("rate", "members"), [(None, None), (10, 1), (20, 2), (70, 4), (1050, 64)])
def test_the_group_grows_with_the_rate(rate, members):
    advice = advised(EXTENDER, rate)
    assert (advice.limit, advice.members, bool(advice.values)) == (
        Limit.EXTENDER,
        members,
        (members or 0) > 1,
    )


def test_a_rate_beyond_the_largest_group_gets_none():
    advice = advised(EXTENDER, 1300)
    assert (advice.members, advice.values) == (None, None)
    assert "at most 64 members. The most is about 1,052" in advice.steps[0]
    assert "CPU on the pods of all others. The most is about 1,000" in advised(CPU, 2000).steps[0]


@pytest.mark.parametrize(("members", "times"), [(4, 2.42), (8, 4.95)])
def test_members_that_are_short_of_cpu_are_not_said_to_reach_more_than_real_ones(members, times):
    """As the benchmark short-of-cpu measured."""
    assert advised(replace(CPU, by_node=0), 1.01 * times * CPU.speed).members > members
    assert advised(replace(CPU, by_node=0), 0.75 * times * CPU.speed).members <= members


def test_a_scheduler_that_kept_up_has_a_limit_only_at_a_rate_beyond_it():
    calm = replace(EXTENDER, queued=0)
    assert [advised(calm, rate).limit for rate in (None, 10, 50)] == [Limit.NONE, Limit.NONE, Limit.EXTENDER]


def test_one_throttled_burst_shows_among_weeks_of_calm():
    weeks = replace(CPU, pods=1_000_000, queued=0.005)
    assert [replace(weeks, throttled=mean).limit for mean in (3e-6, 0.01)] == [Limit.NONE, Limit.QPS]


def test_fewer_nodes_are_proposed_only_down_to_what_kube_scheduler_allows():
    assert (advised(CPU, 150).members, advised(CPU, 150).settings) == (1, {"percentageOfNodesToScore": 3})
    assert (advised(CPU, 300).members, advised(CPU, 300).settings) == (6, {})


def test_a_smaller_group_that_scores_fewer_nodes_is_offered_too():
    assert "3 members should do, with percentageOfNodesToScore at 3 " in " ".join(advised(CPU, 300).steps)
    assert "fewer nodes" not in " ".join(advised(EXTENDER, 100).steps)


def test_fewer_nodes_are_not_said_to_reach_what_a_real_scheduler_missed():
    """As measured. With 7%, which is about the fewest nodes that it would score, it reached 556 a second."""
    real = replace(CPU, cycle=0.00433, by_node=0.00384, nodes=1500, nodes_scored=570)
    assert advised(real, 450).settings == {"percentageOfNodesToScore": 8}
    assert (advised(real, 700).members, advised(real, 700).settings) == (6, {})


def test_a_throttled_scheduler_gets_a_qps_above_its_speed_and_so_above_its_present_one():
    settings = advised(replace(CPU, throttled=2), 10).settings
    assert settings == {"clientConnection": {"qps": 150, "burst": 300}}


def test_members_get_the_qps_that_their_speed_needs():
    assert advised(replace(CPU, cycle=0.001, by_node=0), 1500).values == {
        "groups": {"shards": {"members": 3, "qps": 1200}}
    }


@pytest.mark.parametrize("seed", range(10))
def test_the_router_gives_no_member_of_a_proposed_group_more_than_it_can_take(seed):
    random = Random(seed)
    pods = [NewPod("")] * 600 + [NewPod("", claims_devices=True)] * random.randrange(50)
    for number in range(random.randrange(300)):
        pods += [NewPod("", key=Key(random.choice(list(Tie)[1:]), f"a/{number}"))] * random.randrange(1, 9)
    rate = random.uniform(20, 120)
    names = [member_name("shards", n + 1) for n in range(advised(EXTENDER, rate, pods).members)]
    group = Group("shards", [Member(name, name) for name in names], {})
    loads = Counter(route(pod, group, Situation(turn=turn)).scheduler_name for turn, pod in enumerate(pods))
    assert rate * max(loads.values()) / len(pods) <= EXTENDER.speed
