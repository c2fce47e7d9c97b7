"""Recent binds are found by what the rules ask, and take a bounded amount of memory."""

from shuffler.admission.binder.placements import KEPT_FOR, Placement, Placements
from shuffler.admission.values import PodSelector
from shuffler.api.selector import Match
from tests.admission.binder.values import N1, N2, ZONE, app, avoiding, pod


def place(placements, name, node=N1, seen_at=None, **fields):
    placements.add(placement := Placement(pod(name, **fields), node))
    if seen_at is not None:
        placements.see(placement, seen_at)
    return placement


def test_a_placement_is_found_in_every_way_until_it_is_removed():
    def found():
        ways = placements.of_pod("p"), placements.with_claim("data"), placements.in_domain(ZONE, "a")
        return [
            list(each)
            for each in (*ways, placements.perhaps_selected(app("web")), placements.excluding_from(N1))
        ]

    placements = Placements()
    place(placements, "other", N2, labels={"app": "other"}, terms=avoiding("web"))
    assert found() == [[]] * 5
    placement = place(placements, "p", labels={"app": "web"}, claims=("data",), terms=avoiding("web"))
    assert found() == [[placement]] * 5
    placements.remove(placement)
    assert found() == [[]] * 5


def test_a_selector_that_needs_no_one_value_may_select_any():
    placements = Placements()
    placement = place(placements, "p")
    assert list(placements.perhaps_selected(PodSelector((Match("app", "NotIn", ("web",)),), ()))) == [
        placement
    ]


def test_few_keys_are_indexed_and_the_others_are_still_found():
    placements, keys = Placements(), [f"key-{number}" for number in range(100)]
    placement = place(placements, "p", labels=dict.fromkeys(keys, "value"))
    for key in keys * 2:
        assert list(placements.perhaps_selected(PodSelector((Match(key, "In", ("value",)),), ()))) == [
            placement
        ]
    assert len(placements._by_label) < 40


def test_old_binds_are_forgotten_but_never_a_reservation():
    placements = Placements()
    reserved, _, recent = (place(placements, str(time), seen_at=time) for time in (None, 0, 10))
    placements.forget_old(KEPT_FOR + 5)
    assert list(placements.in_domain(ZONE, "a")) == [reserved, recent]


def test_a_flood_of_plain_pods_pushes_out_only_the_oldest_of_its_own_kind():
    placements = Placements()
    reserved, with_rules = (
        place(placements, "reserved"),
        place(placements, "rules", seen_at=0, claims=("data",)),
    )
    flood = [place(placements, str(number), seen_at=1) for number in range(10_000)]
    kept = list(placements.in_domain(ZONE, "a"))
    assert 1000 < len(kept) < 9000
    assert kept == [reserved, with_rules, *flood[2 - len(kept) :]]


def test_fewer_pods_are_kept_if_they_are_large():
    placements, labels = Placements(), {f"key-{number}": "" for number in range(1000)}
    for number in range(500):
        place(placements, str(number), seen_at=0, labels=labels)
    assert 0 < len(placements.in_domain(ZONE, "a")) < 200
