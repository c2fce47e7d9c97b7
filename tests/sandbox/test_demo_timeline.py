"""The group's story draws what was sampled, and claims no more than that."""

from collections import Counter

import pytest

from shuffler.api.pods import PodDetails, Wait
from shuffler.sandbox.demo import verdicts
from shuffler.sandbox.demo.charts import charts, comparison, sparkline
from shuffler.sandbox.demo.timeline import Sample, Sampler, Timeline


def steady(rate, *, pods=100, bound=100, schedulers="abcd", own=25, **counts):
    """All the pods exist from the start. `bound` are bound at that rate, `own` of them on the nodes of a."""
    samples = [Sample(done / rate, done, pods - done, **counts) for done in range(bound + 1)]
    return Timeline(pods, 100, samples, Counter(schedulers), Counter(a=own, b=bound - own))


def test_a_sample_counts_pending_pods_and_overcommitted_nodes():
    places = [*["full"] * 3, *["over"] * 4, *[""] * 4]
    pods = [PodDetails(f"pod-{index}", node=node) for index, node in enumerate(places)]
    assert Sampler([]).sample(3.0, pods) == Sample(3.0, 7, 4, overcommitted=1, longest_wait=3.0)


def test_a_wait_is_never_understated_and_ends_at_the_bind():
    sampler, waiting, bound = Sampler([]), [PodDetails("pod")], [PodDetails("pod", node="node")]
    shown = [[], waiting, waiting, bound, bound]
    samples = [sampler.sample(second, pods) for second, pods in enumerate(shown, 1)]
    assert [each.longest_wait for each in samples] == [0, 1, 2, 3, 3]


def test_a_preemption_is_remembered_once_the_preemptor_is_bound():
    victim, other = (PodDetails(name, node="node") for name in ("victim", "other"))
    sampler = Sampler([victim, other])
    sampler.sample(1.0, [victim, other, PodDetails("urgent", wait=Wait("a", unschedulable=True))])
    last = sampler.sample(2.0, [other, PodDetails("urgent", node="node")])
    assert last == Sample(2.0, bound=1, pending=0, longest_wait=2.0, unschedulable=1, evicted=1)


def test_the_rate_ends_at_the_last_bind_and_not_when_the_demo_stops_waiting():
    timeline = steady(20, bound=60)
    timeline.samples.append(Sample(93.0, 60, 40))
    assert (timeline.seconds, timeline.pods_a_second, timeline.most_pending) == (3.0, 20.0, 100)


def test_a_little_is_not_drawn_as_nothing_and_too_much_stays_on_the_chart():
    assert sparkline([0, 1, 50, 100, 900], 100, "01234") == "01244"


def test_each_column_is_a_second_of_what_happened():
    samples = [Sample(), Sample(0.9, 45, 55), Sample(1.9, 45, 55), Sample(3.9, 100, 0, 2)]
    assert charts(Timeline(100, 100, samples), 80, unicode=True).plain.splitlines() == [
        "   Pods a second         26  ▄·▂  4s",
        "   Pending pods           0  ▄▄·  peak 55",
        "   Overcommitted nodes    2  ··█",
    ]


@pytest.mark.parametrize("timeline", [Timeline(8, 100), steady(100), steady(2.3), steady(0.1, pods=100_000)])
def test_charts_of_any_length_fit_80_columns_and_need_no_unicode(timeline):
    drawn = f"{charts(timeline, 80, unicode=False)}\n{comparison({'Four, unconfined': timeline})}"
    assert drawn.isascii()
    assert max(map(len, drawn.splitlines())) <= 80


ONE = steady(20)
FREE = {"a": 0, "b": 100}
STARVED = Timeline(100, 100, [Sample(), Sample(4.0, 98, 2), Sample(4.2, 100)], Counter("abcd"))


@pytest.mark.parametrize(
    ("found", "warning"),
    [
        (verdicts.one_scheduler(ONE), None),
        (verdicts.one_scheduler(steady(90)), "kept up"),
        (verdicts.one_scheduler(steady(20, bound=70)), "unbound: 30"),
        (verdicts.unconfined(steady(80, overcommitted=3), ONE), "more than they hold: 3"),
        (verdicts.unconfined(steady(80), ONE), "this time they did not"),
        (verdicts.members(steady(80), ONE, 4), None),
        (verdicts.members(steady(30), ONE, 4), "1.5 times the speed of one scheduler, short of four"),
        (verdicts.members(STARVED, ONE, 4), "created only 25 pods a second"),
        (verdicts.one_scheduler(STARVED), "kept up"),
        (verdicts.members(steady(80), steady(20, bound=0), 4), "bound nothing"),
        (verdicts.members(steady(80, overcommitted=1), ONE, 4), "overcommitted: 1"),
        (verdicts.members(steady(80, schedulers="a"), ONE, 4), "only 1 of the 4"),
        (verdicts.uneven_demand(steady(5, schedulers="a")), None),
        (verdicts.uneven_demand(steady(5, schedulers="ab")), "2 members"),
        (verdicts.uneven_demand(steady(5, schedulers="a", bound=99)), "unbound: 1"),
        (verdicts.uneven_demand(steady(5, schedulers="a", own=100)), "none of them on the other"),
        (verdicts.uneven_demand(steady(5, schedulers="a", unschedulable=3)), "Unschedulable: 3"),
        (verdicts.uneven_demand(steady(5, schedulers="a", longest_wait=30)), "30.0s, which is too long"),
        (verdicts.high_priority(steady(5, schedulers="a"), FREE), None),
        (verdicts.high_priority(steady(5, schedulers="a", evicted=2), FREE), "evicted: 2"),
        (verdicts.high_priority(steady(5, schedulers="a", unschedulable=1), FREE), "Unschedulable: 1"),
        (verdicts.high_priority(steady(5, schedulers="b"), FREE), "proves little"),
    ],
)
def test_a_verdict_is_green_only_for_what_was_seen(found, warning):
    warnings = [verdict.words for verdict in found if verdict.style != "green"]
    assert [warning in words for words in warnings] == ([True] if warning else [])
