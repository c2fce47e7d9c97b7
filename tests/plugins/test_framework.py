"""What the plugins make of one node: each extension point, extenders, the trace, and failures."""

import asyncio
import math
import sys
import threading
from types import SimpleNamespace as Plugin

import pytest

from shuffler.api import keys
from shuffler.errors import InputError
from shuffler.plugins import Assign, LeaveAlone, Node, Only, Override, Refuse, Scheduler, decide
from shuffler.plugins.framework import Framework, SchedulerSet
from shuffler.plugins.handle import Handle, Step
from shuffler.plugins.registry import Registry

NODE = Node("n", labels={"rack": "r1"})
SCHEDULERS = A, B, C = [Scheduler(name) for name in "abc"]


async def decided(*handles):
    return await Framework(handles).decide(NODE, SchedulerSet.of({s.name: s for s in SCHEDULERS}, {}))


def answering(point, answer):
    return Plugin(**{point: lambda *_: answer})


def scoring(**scores):
    return Plugin(score=lambda node, scheduler: scores[scheduler.name])


@pytest.mark.parametrize(
    ("point", "answer", "takers"),
    [
        ("pre_filter", None, None),
        ("pre_filter", LeaveAlone("why"), set()),
        ("pre_filter", Assign("b", "why"), {"b"}),
        ("pre_filter", Only(["a", "c"], "why"), {"a", "c"}),
        ("filter", True, None),
        ("filter", False, set()),
        ("filter", Refuse("why"), set()),
        ("select", None, None),
        ("select", ["c"], {"c"}),
        ("select", [], set()),
    ],
)
def test_an_answer_narrows_the_takers(point, answer, takers):
    decision = decide(NODE, SCHEDULERS, answering(point, answer))
    assert (decision.group.takers, decision.failure) == (takers, None)


def test_a_pin_outranks_a_filter():
    pinned = Node("n", annotations={keys.PIN: "b"})
    assert decide(pinned, SCHEDULERS, answering("filter", False)).group.takers == {"b"}


def test_each_plugin_names_a_part_of_the_pool():
    plugins = Plugin(pool=lambda node: node.labels["rack"]), answering("pool", None)
    assert decide(NODE, SCHEDULERS, *plugins).group.pool == ("r1", "")


def test_an_empty_string_names_another_pool_than_none_does():
    empty, missing = (decide(NODE, SCHEDULERS, answering("pool", answer)) for answer in ("", None))
    assert empty.group.pool != missing.group.pool
    assert (empty.trace[0].verdict, missing.trace[0].verdict) == ('""', "-")


@pytest.mark.parametrize(
    ("roles", "pool"),
    [
        ([], ()),
        (["control-plane"], ("(control-plane)",)),
        (["master", "etcd"], ("(control-plane)",)),
        (["control-plane", "master", "worker"], ()),
    ],
)
def test_a_control_plane_node_is_in_a_pool_apart_unless_it_is_a_worker_too(roles, pool):
    node = Node("n", labels={f"node-role.kubernetes.io/{role}": "" for role in roles})
    assert decide(node, SCHEDULERS).group.pool == pool


async def test_post_filter_hears_every_refusal_only_when_nobody_is_left():
    told = []
    first = Plugin(
        filter=lambda _, s: s is A or Refuse("too far"), post_filter=lambda _, why: told.append(why)
    )
    await decided(Handle("Near", first))
    assert told == []
    await decided(Handle("Near", first), Handle("None", answering("select", [])))
    assert told == [{"a": "None: not selected", "b": "Near: too far", "c": "Near: too far"}]


async def test_scores_are_normalised_weighted_traced_and_shown_to_select():
    seen = {}
    decision = await decided(
        Handle("One", scoring(a=1, b=2, c=4), weight=2),
        Handle("Two", scoring(a=1e308, b=0, c=-1e308)),
        Handle("Look", Plugin(select=lambda _, all_: seen.update({c.scheduler.name: c.score for c in all_}))),
    )
    assert decision.scores == seen == {"a": 150, "b": 150, "c": 200}
    assert decision.trace[:3] == [
        Step("One", "score", "a", "1", 50),
        Step("One", "score", "b", "2", 100),
        Step("One", "score", "c", "4", 200),
    ]


async def test_extenders_nest_and_the_trace_says_what_they_changed():
    calls = []

    class Outer:
        def before_filter(self, node, scheduler):
            return Override(Refuse("closed")) if scheduler is A else None

        async def after_filter(self, node, scheduler, answer):
            calls.append(("outer", scheduler.name, answer))

    class Inner:
        def after_filter(self, node, scheduler, answer):
            return Override(True) if scheduler is B else None

    plugin = Plugin(filter=lambda _, s: calls.append(("plugin", s.name)) or Refuse("full"))
    decision = await decided(Handle("P", plugin, [Outer(), Inner()]))
    assert decision.group.takers == {"b"}
    assert calls == [
        ("plugin", "b"),
        ("plugin", "c"),
        ("outer", "a", Refuse("closed")),
        ("outer", "b", None),
        ("outer", "c", Refuse("full")),
    ]
    assert [step.override for step in decision.trace] == [
        "Outer.before_filter answered",
        'Inner.after_filter replaced "no: full"',
        None,
    ]


@pytest.mark.parametrize("answer", [False, Override("yes")])
async def test_an_extender_is_held_to_the_same_answers(answer):
    decision = await decided(Handle("P", answering("filter", True), [answering("after_filter", answer)]))
    assert decision.failure.startswith("plugin P failed in filter: TypeError")


@pytest.mark.parametrize(
    ("point", "answer"),
    [
        ("pre_filter", False),
        ("pre_filter", Assign("stranger", "why")),
        ("pre_filter", Only("a", "why")),
        ("pool", 3),
        ("filter", "no"),
        ("filter", 0),
        ("filter", Refuse),
        *(("score", score) for score in (None, True, "1", math.nan, math.inf, 10**400)),
        ("select", "a"),
        ("select", ["a", "stranger"]),
    ],
    ids=lambda value: f"{value!r:.30}",
)
def test_nonsense_is_a_failure_and_no_verdict(point, answer):
    decision = decide(NODE, SCHEDULERS, answering(point, answer))
    assert f"failed in {point}" in decision.failure
    assert (decision.group.takers, decision.refusals) == (set(), {})


@pytest.mark.parametrize("error", [KeyError, SystemExit, StopIteration, asyncio.CancelledError, TimeoutError])
@pytest.mark.parametrize("plain", [True, False])
async def test_whatever_a_plugin_raises_is_counted_and_contained(error, plain):
    def fail(*_):
        raise error

    async def fail_async(*_):
        fail()

    handle = Handle("P", Plugin(filter=fail if plain else fail_async))
    assert (await decided(handle)).failure.startswith("plugin P failed in filter")
    assert handle.failures == 1


async def test_a_plain_permit_that_hangs_gets_no_second_thread_but_gets_its_unreserve():
    release, calls = threading.Event(), []
    plugin = Plugin(
        permit=lambda *_: calls.append("permit") or release.wait(),
        unreserve=lambda *_: calls.append("unreserve"),
    )
    framework, reserved = Framework([Handle("P", plugin, timeout=0.5)]), []
    try:
        assert "no answer within 0.5 s" in await framework.admit(NODE, A, reserved, lambda: False)
        await framework.unreserve(NODE, A, reserved)
        assert "has not returned" in await framework.admit(NODE, A, [], lambda: False)
    finally:
        release.set()
    assert calls == ["permit", "unreserve"]


async def test_a_plain_call_that_we_interrupted_is_not_held_against_the_plugin():
    entered, release = threading.Event(), threading.Event()
    handle = Handle("P", Plugin(filter=lambda *_: entered.set() or release.wait()), timeout=60)
    first = asyncio.create_task(decided(handle))
    await asyncio.to_thread(entered.wait)
    first.cancel()
    await asyncio.wait([first])
    asyncio.get_running_loop().call_later(0.05, release.set)
    assert (await decided(handle)).failure is None


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("RackAwear", {}, "there is no plugin RackAwear; did you mean RackAware"),
        ("no_such_module:Plugin", {}, "cannot load plugin no_such_module:Plugin: ModuleNotFoundError"),
        ("RackAware", {"lable": "x"}, "cannot start plugin RackAware: TypeError.*lable"),
        ("builtins:object", {}, "has none of the methods"),
        ("Quits", {}, "cannot start plugin Quits: SystemExit"),
    ],
)
def test_a_plugin_that_cannot_be_made_is_bad_input(name, arguments, message):
    registry = Registry({"RackAware": lambda label="": answering("pool", label), "Quits": sys.exit})
    with pytest.raises(InputError, match=message):
        registry.create(name, arguments)
