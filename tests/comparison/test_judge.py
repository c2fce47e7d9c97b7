"""The judge on records that are written by hand. Nodes 0 and 3 share a zone."""

import msgspec
import pytest

from comparison import bodies
from comparison.bodies import HOST, ZONE, apart, near, node_name, spread, template
from testbed.judging import judge
from testbed.judging.objects import Node, Pod
from testbed.judging.record import Record


class Script:
    def __init__(self, nodes=4):
        self.record, self._bodies = Record(), {}
        self.record.exclusive_claims.add(("", "exclusive"))
        for number in range(nodes):
            self.record.see_node(msgspec.convert(bodies.node(number, cores=4), Node))

    def create(self, name, of):
        body = self._bodies[name] = bodies.pod(name, of)
        body["metadata"]["uid"] = name
        self._show(name)

    def bind(self, name, node):
        self._bodies[name]["spec"]["nodeName"] = node_name(node)
        self._show(name)

    def place(self, name, of, node):
        self.create(name, of)
        self.bind(name, node)

    def nominate(self, name, node):
        self._bodies[name]["status"] = {"nominatedNodeName": node_name(node)}
        self._show(name)

    def refuse(self, name, node):
        self.fail(name, f"a rival has taken the cpu on {node_name(node)}")

    def fail(self, name, message):
        failed = {"type": "PodScheduled", "message": message}
        self._bodies[name]["status"] = {"conditions": [failed]}
        self._show(name)

    def evict(self, name):
        self._bodies[name]["status"] = {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}
        self._bodies[name]["metadata"]["deletionGracePeriodSeconds"] = 1
        self._show(name)

    def remove(self, name):
        self._show(name, deleted=True)

    def broken(self):
        return [(breach.pod, breach.rule) for breach in judge.breaches(self.record)]

    def _show(self, name, deleted=False):
        self.record.see_pod(msgspec.convert(self._bodies[name], Pod), deleted)


def alike(cores=1, **options):
    return (template("web", cores, **options),) * 2


PLAIN = template("web", 1)


@pytest.mark.parametrize(
    ("rule", "first", "second", "wrong", "right"),
    [
        ("requests", *alike(2.5), 0, 1),
        ("ports", *alike(port=80), 0, 1),
        ("anti-affinity", PLAIN, template("db", 1, **apart("web", ZONE)), 3, 1),
        ("anti-affinity", template("db", 1, **apart("web", HOST)), PLAIN, 0, 3),
        ("affinity", *alike(**near("web", ZONE)), 1, 3),
        ("affinity", PLAIN, template("db", 1, **near("web", HOST)), 3, 0),
        ("spread", *alike(**spread("web", ZONE)), 3, 1),
        ("node affinity", PLAIN, template("db", 1, nodeSelector={ZONE: "zone-1"}), 2, 1),
    ],
)
def test_a_rule_is_broken_on_one_node_and_kept_on_another(rule, first, second, wrong, right):
    for node, expected in ((wrong, [("second", rule)]), (right, [])):
        script = Script()
        script.place("first", first, 0)
        script.place("second", second, node)

        assert script.broken() == expected


@pytest.mark.parametrize(("claim", "expected"), [("exclusive", [("second", "claim")]), ("shared", [])])
def test_only_an_exclusive_claim_is_for_one_pod(claim, expected):
    script = Script()
    script.place("first", template("web", 1, claim=claim), 0)
    script.place("second", template("web", 1, claim=claim), 1)

    assert script.broken() == expected


def test_a_pod_takes_room_until_it_is_gone_and_a_passing_overcommit_counts():
    script, whole = Script(), template("web", 4)
    script.place("victim", whole, 0)
    script.evict("victim")
    script.place("early", whole, 0)
    script.remove("victim")
    script.remove("early")
    script.place("in-time", whole, 0)

    assert script.broken() == [("early", "requests")]
    assert judge.overcommitted(script.record) == {node_name(0)}


@pytest.mark.parametrize(("nodes", "broken"), [([0, 0, 1, 2], False), ([0, 0, 0, 1, 1, 2], True)])
def test_binds_of_a_spread_may_overtake_each_other_but_must_add_up(nodes, broken):
    script = Script()
    for number in range(len(nodes)):
        script.create(f"web-{number}", template("web", 1, **spread("web", ZONE)))
    for number, node in enumerate(nodes):
        script.bind(f"web-{number}", node)

    assert bool(script.broken()) == broken


@pytest.mark.parametrize("other_node", ["empty", "full", "freed meanwhile", "taken later", "held"])
def test_a_preemption_is_needless_only_if_a_node_had_room_throughout(other_node):
    script, whole = Script(nodes=2), template("web", 4)
    script.place("victim", whole, 0)
    script.create("other", whole)
    if other_node in ("full", "freed meanwhile"):
        script.bind("other", 1)
    script.create("urgent", whole | {"spec": whole["spec"] | {"priority": 1}})
    if other_node == "freed meanwhile":
        script.remove("other")
    if other_node == "held":
        script.nominate("other", 1)
    script.evict("victim")
    script.nominate("urgent", 0)
    if other_node == "taken later":
        script.bind("other", 1)

    needless = [breach.pod for breach in judge.needless_preemptions(script.record)]
    assert needless == (["urgent"] if other_node == "empty" else [])


def test_a_nomination_is_no_preemption_if_another_pod_needed_the_victim_gone():
    script, whole = Script(nodes=2), template("web", 4)
    script.place("victim", whole, 0)
    script.create("spared", whole | {"spec": whole["spec"] | {"priority": 1}})
    script.nominate("spared", 0)
    script.bind("spared", 1)
    script.create("urgent", whole | {"spec": whole["spec"] | {"priority": 1}})
    script.evict("victim")
    script.nominate("urgent", 0)

    assert judge.needless_preemptions(script.record) == []


@pytest.mark.parametrize(("claim", "needless"), [("data", False), ("", True)])
def test_a_pod_that_is_refused_had_taken_room_only_if_it_waited_for_a_volume(claim, needless):
    script, whole = Script(nodes=2), template("web", 4)
    script.place("victim", whole, 0)
    script.create("other", template("db", 4, claim=claim))
    script.create("urgent", whole | {"spec": whole["spec"] | {"priority": 1}})
    script.evict("victim")
    script.nominate("urgent", 0)
    script.refuse("other", 1)

    assert bool(judge.needless_preemptions(script.record)) == needless


@pytest.mark.parametrize("refused", ["before its creation", "meanwhile", "at another scheduler"])
def test_room_that_its_own_scheduler_had_assumed_is_named_as_that(refused):
    script, whole = Script(nodes=2), template("web", 4)
    script.place("victim", whole, 0)
    elsewhere = {"schedulerName": "another"} if refused == "at another scheduler" else {}
    script.create("other", whole | {"spec": whole["spec"] | elsewhere})
    if refused == "before its creation":
        script.refuse("other", 1)
    script.create("urgent", whole | {"spec": whole["spec"] | {"priority": 1}})
    script.evict("victim")
    script.nominate("urgent", 0)
    script.refuse("other", 1)

    (breach,) = judge.needless_preemptions(script.record)
    assert str(breach).endswith(judge.ASSUMED) == (refused == "meanwhile")


@pytest.mark.parametrize(
    ("message", "assumed"),
    [
        (f"{ZONE}=zone-1 is held for pod a/b", True),
        (f"{ZONE}=zone-0 is held for pod a/b", False),
        ('running PreBind plugin "VolumeBinding": the object has been modified', True),
        ("0/2 nodes are available", False),
    ],
)
def test_a_failed_bind_need_not_name_the_node_that_was_assumed(message, assumed):
    script, whole = Script(nodes=2), template("web", 4)
    script.place("victim", whole, 0)
    script.create("other", whole)
    script.create("urgent", whole | {"spec": whole["spec"] | {"priority": 1}})
    script.evict("victim")
    script.nominate("urgent", 0)
    script.fail("other", message)

    (breach,) = judge.needless_preemptions(script.record)
    assert str(breach).endswith(judge.ASSUMED) == assumed
