"""When room is held for a pod that has no node."""

from msgspec.structs import replace

from shuffler.admission.binder.holds import LONGEST_HOLD, Holds
from shuffler.kube.claims import VolumeClaim
from tests.admission.binder.values import is_empty, pod

NOMINATED, USER = pod("p", nominated_node="n1"), pod("user", claims=("default/data",))
BEING_MADE = VolumeClaim("default/data", selected_node="n1")


def holds_with(*pods):
    holds = Holds()
    for each in pods:
        holds.update(each, 0)
    return holds


def holders(holds, node, time):
    return [each for each, _ in holds.on(node, time)]


def test_a_hold_lapses_however_often_its_pod_is_updated():
    holds = holds_with(NOMINATED)
    holds.update(NOMINATED, LONGEST_HOLD - 1)
    assert holders(holds, "n1", LONGEST_HOLD - 1) == [NOMINATED]
    assert holders(holds, "n1", LONGEST_HOLD) == []


def test_another_nomination_moves_the_hold_and_starts_it_anew():
    holds, moved = holds_with(NOMINATED), replace(NOMINATED, nominated_node="n2")
    holds.update(moved, 100)
    assert holders(holds, "n1", 100) == []
    assert holders(holds, "n2", LONGEST_HOLD + 99) == [moved]
    holds.update(replace(moved, nominated_node=""), 101)
    assert holders(holds, "n2", 101) == []


def test_room_is_held_while_a_volume_is_made_and_briefly_afterwards():
    holds = holds_with(USER)
    holds.update_claim(None, BEING_MADE, 0)
    assert holders(holds, "n1", 100) == [USER]
    holds.update_claim(BEING_MADE, replace(BEING_MADE, bound=True), 100)
    assert holders(holds, "n1", 105) == [USER]
    assert holders(holds, "n1", 130) == []


def test_a_volume_that_is_never_made_holds_room_only_so_long():
    holds = holds_with(USER)
    holds.update_claim(None, BEING_MADE, 0)
    holds.update_claim(BEING_MADE, BEING_MADE, LONGEST_HOLD - 1)
    assert holders(holds, "n1", LONGEST_HOLD) == []


def test_a_volume_that_was_made_long_ago_holds_nothing():
    holds = holds_with(USER)
    holds.update_claim(None, replace(BEING_MADE, bound=True), 0)
    assert holders(holds, "n1", 0) == []


def test_a_pod_with_two_reasons_holds_once_and_leaves_nothing():
    both = replace(USER, nominated_node="n1")
    holds = holds_with(both)
    holds.update_claim(None, BEING_MADE, 0)
    assert holders(holds, "n1", 1) == [both]
    holds.remove(both.name)
    holds.update_claim(BEING_MADE, None, 2)
    assert is_empty(holds)


def test_a_pod_holds_one_node_however_many_its_claims_name():
    nodes = ["n1", "n2", "n3"]
    holds = holds_with(greedy := pod("greedy", claims=(*nodes, *nodes)))
    for time, node in enumerate(nodes):
        holds.update_claim(None, VolumeClaim(node, selected_node=node), time)
    assert [holders(holds, node, 5) for node in nodes] == [[], [], [greedy]]
    holds.remove(greedy.name)
    holds.forget_lapsed(LONGEST_HOLD + 5)
    assert is_empty(holds)
