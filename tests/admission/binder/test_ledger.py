"""The ledger counts a pod from its admission until it is known not to be on the node, and then forgets it."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from shuffler.admission.values import PodSelector, VolumeSummary
from shuffler.api.selector import Match
from shuffler.kube.claims import VolumeClaim
from tests.admission.binder.values import N1, N2, NODES, ZONE, app, avoiding, is_empty, ledger_with, on, pod

P = pod("p", cpu=2)


def occupants(ledger, node):
    return [each.uid for each in ledger.occupants(node.name)]


def test_a_reservation_becomes_a_bound_pod_that_keeps_its_caller():
    ledger = ledger_with(P)
    ledger.reserve(P, N1, "caller", 1)
    assert (occupants(ledger, N1), ledger.room("n1").requested) == (["p"], {})
    ledger.update_pod(P, on(N1, P), 2)
    assert (occupants(ledger, N1), ledger.room("n1").requested) == (["p"], {"cpu": 2, "pods": 1})
    assert not ledger.reservations
    assert [(each.caller, each.seen_at) for each in ledger.placements.of_pod("p")] == [("caller", 2)]


def test_a_pod_has_room_on_two_nodes_until_it_is_bound_to_one():
    ledger = ledger_with(P)
    for node in NODES:
        ledger.reserve(P, node, "", 1)
    assert occupants(ledger, N1) == occupants(ledger, N2) == ["p"]
    ledger.update_pod(P, on(N2, P), 2)
    assert (occupants(ledger, N1), occupants(ledger, N2)) == ([], ["p"])


def test_the_failure_of_a_bind_does_not_release_a_later_one():
    ledger = ledger_with(P)
    ledger.reserve(P, N1, "", 1)
    [first] = ledger.reservations
    ledger.reserve(P, N1, "", 30)
    ledger.release(first)
    assert [each.admitted_at for each in ledger.reservations] == [30]
    assert occupants(ledger, N1) == ["p"]


@pytest.mark.parametrize("ended", [None, replace(P, needs=None)], ids=["deleted", "being deleted"])
def test_a_pod_that_ends_unbound_loses_its_reservation(ended):
    ledger = ledger_with(P)
    ledger.reserve(P, N1, "", 1)
    ledger.update_pod(P, ended, 2)
    assert not occupants(ledger, N1)


def test_the_end_of_a_pod_leaves_the_reservation_of_its_successor():
    ledger = ledger_with(on(N1, P))
    ledger.reserve(replace(P, uid="next"), N1, "", 1)
    ledger.update_pod(on(N1, P), None, 2)
    assert occupants(ledger, N1) == ["next"]


@pytest.mark.parametrize(("listed", "left"), [("9", ["p"]), ("10", []), ("11", [])])
def test_a_list_shows_that_a_pod_has_left_unless_it_is_older_than_the_pod(listed, left):
    ledger = ledger_with(on(N1, P, "10"))
    ledger.compare(N1, [], listed, "10", 1)
    assert occupants(ledger, N1) == left


def test_a_new_status_changes_no_room_but_outdates_older_lists():
    ledger = ledger_with(on(N1, P, "10"))
    ledger.update_pod(on(N1, P, "10"), on(N1, P, "12"), 1)
    ledger.compare(N1, [], "11", "12", 2)
    assert (occupants(ledger, N1), ledger.room("n1").requested) == (["p"], {"cpu": 2, "pods": 1})


@pytest.mark.parametrize(("watched", "present"), [("9", ["p"]), ("", ["p"]), ("10", [])])
def test_a_list_adds_a_pod_only_if_the_watch_has_yet_to_reach_it(watched, present):
    ledger = ledger_with()
    ledger.compare(N1, [on(N1, P, "10")], "10", watched, 1)
    assert occupants(ledger, N1) == present


def test_a_hold_ends_with_the_admission_and_returns_if_the_bind_fails():
    nominated = replace(P, nominated_node="n1")
    ledger = ledger_with(nominated)
    ledger.reserve(nominated, N1, "", 1)
    assert not ledger.is_held("n1", 1)
    ledger.release(*ledger.reservations)
    assert ledger.is_held("n1", 40)


def test_it_knows_which_nodes_have_the_taint():
    ledger, held = ledger_with(), replace(N1, held=True)
    ledger.update_node(N1, held)
    assert list(ledger.tainted) == ["n1"]
    ledger.update_node(held, None)
    assert not ledger.tainted


def test_a_namespace_that_the_watch_lacks_is_selected_by_its_name():
    def selects(name):
        return ledger_with().selects(
            PodSelector((), (), (Match("kubernetes.io/metadata.name", "In", (name,)),)), P
        )

    assert selects("default")
    assert not selects("other")


class History:
    """Random changes to a few pods, with a watch that is behind, and lists that are ahead of it."""

    def __init__(self, seed):
        self.rng, self.ledger = random.Random(seed), ledger_with()
        self.versions = [{}]  # The pods at each version, by name.
        self.watched = 0
        self.in_flight = set()  # The UID and node of each bind that was admitted, and has not failed.
        self.listed = False  # A list has been taken in since the watch was last up to date.

    def change(self):
        rng, pods, version = self.rng, dict(self.versions[-1]), str(len(self.versions))
        name = rng.choice("pqrs")
        if (old := pods.get(name)) is None:
            rules = {"terms": avoiding("web"), "counted_by": (app("web"),), "claims": ("default/data",)}
            fields = dict(rng.sample(sorted(rules.items()), rng.randint(0, 3)))
            pods[name] = pod(
                name, cpu=rng.randint(1, 3), uid=version, version=version, labels={"app": "web"}, **fields
            )
        elif rng.random() < 0.25:
            del pods[name]
        elif old.node:
            resized = replace(old.needs, requests=(("cpu", rng.randint(1, 3)), ("pods", 1)))
            pods[name] = replace(old, version=version, needs=rng.choice((old.needs, resized)))
        elif rng.random() < 0.5:
            pods[name] = on(rng.choice(NODES), old, version)
        else:
            pods[name] = replace(old, version=version, nominated_node=rng.choice(("", "n1", "n2")))
        self.versions.append(pods)

    def watch(self):
        if self.watched + 1 < len(self.versions):
            before, after = self.versions[self.watched : self.watched + 2]
            self.watched += 1
            for name in before | after:
                if before.get(name) is not after.get(name):
                    self.ledger.update_pod(before.get(name), after.get(name), self.watched)
        self.listed &= self.watched + 1 < len(self.versions)

    def admit(self):
        if waiting := [each for each in self.versions[self.watched].values() if not each.node]:
            unbound, node = self.rng.choice(waiting), self.rng.choice(NODES)
            self.ledger.reserve(unbound, node, "caller", self.watched)
            self.in_flight.add((unbound.uid, node.name))

    def fail(self):
        if admitted := [each for each in self.ledger.reservations if each.caller]:
            self.ledger.release(reservation := self.rng.choice(admitted))
            self.in_flight.remove((reservation.pod.uid, reservation.node.name))

    def list(self):
        node, version = self.rng.choice(NODES), self.rng.randrange(len(self.versions))
        pods = [each for each in self.versions[version].values() if each.node == node.name]
        self.ledger.compare(node, pods, str(version), str(self.watched), self.watched)
        self.listed = True

    def check(self):
        ledger, watched = self.ledger, self.versions[self.watched].values()
        alive, spread = {each.uid for each in self.versions[-1].values()}, Counter()
        for node in NODES:
            room, requested = ledger.room(node.name), Counter()
            for each in room.bound.values():
                requested.update(dict(each.needs.requests))
                spread[node.name] += len(each.needs.counted_by)
            assert room.requested == requested
            bound = {each.uid for each in watched if each.node == node.name}
            coming = {
                each.uid for each in watched if not each.node and (each.uid, node.name) in self.in_flight
            }
            assert set(occupants(ledger, node)) >= (bound | coming) & alive
            assert self.listed or sorted(occupants(ledger, node)) == sorted(bound | coming)
        assert dict(ledger.counted(app("web"))) == +spread


def test_after_any_events_it_equals_a_recount_and_in_the_end_holds_nothing():
    for seed in range(150):
        history = History(seed)
        steps = (*[history.change, history.watch] * 3, history.admit, history.fail, history.list)
        for step in history.rng.choices(steps, k=100):
            step()
            history.check()
        history.versions.append({})
        for _ in history.versions:
            history.watch()
        ledger = history.ledger
        ledger.nodes.clear()
        assert is_empty(ledger), seed


@pytest.mark.parametrize(("zone", "held"), [("a", True), ("b", False), ("nowhere", False)])
def test_a_volume_that_is_taken_holds_room_briefly_if_only_one_node_reaches_it(zone, held):
    ledger = ledger_with(pod("db", claims=("default/data",)))
    ledger.nodes["n3"] = replace(N2, name="n3")
    free, claim = VolumeSummary("disk", place=Match(ZONE, "In", (zone,))), VolumeClaim("default/data")

    ledger.update_volume(free, VolumeSummary("disk", claim=claim.name), 0)
    ledger.holds.update_claim(claim, replace(claim, bound=True), 1)

    assert [ledger.is_held(node, 2) for node in ledger.nodes] == [held, False, False]
    assert not ledger.is_held("n1", 20)
