"""What holds for every plan of loans, on seeded snapshots. LOAN_SEEDS=5000 tries more of them."""

import dataclasses
import os
import random
from collections import Counter, defaultdict

import pytest
from msgspec.structs import replace

from shuffler.planning.loans.plan import Prospect
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Record
from shuffler.planning.loans.trials import BUDGET, on_trial
from tests.planning.loans.oracle import fits, in_turn, may_move, may_own, pod, random_snapshot, selector


@pytest.fixture(scope="module")
def plans():
    snapshots = (random_snapshot(n, trials=n % 2) for n in range(int(os.environ.get("LOAN_SEEDS", "300"))))
    return [(seed, snapshot, plan_loans(snapshot)) for seed, snapshot in enumerate(snapshots)]


def turns(snapshot, plan):
    """Each pod with its verdict, and the pods ahead of it by node."""
    planned = defaultdict(list)
    for each in in_turn(snapshot.demand):
        yield each, plan.verdicts[each.pod], planned
        planned[plan.verdicts[each.pod].node].append(each)


def by_name(snapshot):
    return {state.node.name: state for state in snapshot.nodes}


def borrowers(plan):
    return {name: loan.borrower for name, loan in plan.loans.items()}


def is_stuck(snapshot, state):
    return state.busy or not all(snapshot.members[name].active for name in (state.owner, state.home) if name)


def is_trial(snapshot, each):
    return on_trial(each.workload, snapshot.records.get(each.workload))


def test_the_snapshots_bring_about_every_outcome(plans):
    assert {verdict.prospect for _, _, plan in plans for verdict in plan.verdicts.values()} == set(Prospect)
    assert any(plan.returns for _, _, plan in plans)
    lent_for = [(s, each) for _, s, plan in plans for loan in plan.loans.values() for each in loan.pods]
    kinds = {(bool(each.workload.gang), is_trial(snapshot, each)) for snapshot, each in lent_for}
    assert len(kinds) == 4


def test_no_node_is_overfilled_or_meant_for_two_members(plans):
    for seed, snapshot, plan in plans:
        nodes = by_name(snapshot)
        for each, verdict, planned in turns(snapshot, plan):
            if verdict.node:
                assert fits(each, nodes[verdict.node], planned[verdict.node], preempting=True), seed
                assert {other.borrower for other in planned[verdict.node]} <= {each.borrower}, seed
                assert not nodes[verdict.node].busy, seed


def test_a_node_is_lent_for_exactly_the_pods_that_need_it(plans):
    for seed, snapshot, plan in plans:
        nodes, expected = by_name(snapshot), {}
        for each, verdict, _ in turns(snapshot, plan):
            if verdict.node and nodes[verdict.node].owner != each.borrower:
                assert verdict.prospect is Prospect.LOAN, seed
                expected.setdefault(verdict.node, (each.borrower, []))[1].append(each)
        assert [(n, (loan.borrower, loan.pods)) for n, loan in plan.loans.items()] == [*expected.items()], (
            seed
        )


def test_only_idle_nodes_of_active_members_are_lent_within_the_group_and_to_takers(plans):
    for seed, snapshot, plan in plans:
        for name, loan in plan.loans.items():
            state = by_name(snapshot)[name]
            assert may_own(snapshot, loan.borrower, state), seed
            assert may_move(snapshot, state), seed


def test_by_priority_and_age_each_pod_gets_a_node_if_one_is_left_and_borrows_only_if_it_must(plans):
    for seed, snapshot, plan in plans:
        for each, verdict, planned in turns(snapshot, plan):
            if each.workload.gang or is_trial(snapshot, each):
                continue
            if any(other.workload == each.workload for other in planned[""]):  # An older one got no node.
                assert not verdict.node, seed
                continue
            reach = [state for state in snapshot.nodes if may_own(snapshot, each.borrower, state)]
            room = [state for state in reach if fits(each, state, planned[state.node.name])]
            if all(is_stuck(snapshot, state) for state in room):
                room = [s for s in reach if fits(each, s, planned[s.node.name], preempting=True)]
            own, coming, lendable = set(), set(), set()
            for state in room:
                users = {other.borrower for other in planned[state.node.name]}
                if users <= {each.borrower} and state.owner == each.borrower and not state.busy:
                    own.add(state.node.name)
                elif users == {each.borrower}:
                    coming.add(state.node.name)
                elif not users and may_move(snapshot, state):
                    lendable.add(state.node.name)
            backing_off = snapshot.records.get(each.workload, Record()).backing_off
            assert verdict.node in (own or (not backing_off and (coming or lendable)) or {""}), seed
            assert (verdict.prospect is Prospect.NO_ROOM) == (not room), seed


def test_a_gang_gets_all_its_nodes_or_none(plans):
    for seed, snapshot, plan in plans:
        for gang in ("one", "two"):
            pods = [each for each in snapshot.demand if each.workload.gang == gang]
            assert len({bool(plan.verdicts[each.pod].node) for each in pods}) <= 1, seed


def test_pods_that_fit_nowhere_change_nothing_for_the_others(plans):
    hopeless = [
        pod("ns/huge", cpu=11, priority=99),
        pod("ns/huge-on-trial", cpu=11, priority=99, opaque=True),
        pod("ns/nowhere", cpu=1, priority=99, selectors=(selector("zone", "none"),)),
        pod("ns/no-claim", cpu=1, priority=99, problem="its claim is missing"),
        pod("ns/gang-0", cpu=1, priority=99, gang="lost"),
        pod("ns/gang-1", cpu=2, priority=99, gang="lost", opaque=True),
        pod("ns/gang-2", cpu=11, priority=99, gang="lost"),
    ]
    for seed, snapshot, plan in plans:
        other = plan_loans(dataclasses.replace(snapshot, demand=[*hopeless, *snapshot.demand]))
        assert (other.loans, other.returns) == (plan.loans, plan.returns), seed
        assert {name: other.verdicts[name] for name in plan.verdicts} == plan.verdicts, seed


def test_a_workload_whose_loans_are_under_way_gets_no_more_and_loses_no_room(plans):
    """Its pods may pack better the second time, and then a loan is called off."""

    def arriving(state, loan):
        workloads = {each.workload for each in loan.pods} if loan else ()
        return replace(state, arriving_at=loan and loan.borrower, brought_for=workloads)

    def served(plan):
        return {name for name, verdict in plan.verdicts.items() if verdict.node}

    for seed, whole, _ in plans:
        demand = [each for each in whole.demand if each.workload == whole.demand[0].workload]
        plan = plan_loans(snapshot := dataclasses.replace(whole, demand=demand))
        nodes = [arriving(state, plan.loans.get(state.node.name)) for state in snapshot.nodes]
        spent = {group: amount + len(plan.loans) for group, amount in snapshot.spent.items()}
        again = plan_loans(dataclasses.replace(snapshot, nodes=nodes, spent=spent))
        assert borrowers(again).items() <= borrowers(plan).items(), seed
        assert served(again) == served(plan), seed


def test_a_node_goes_home_when_it_is_due_and_no_pod_wants_it(plans):
    for seed, snapshot, plan in plans:
        wanted = {verdict.node for verdict in plan.verdicts.values()}
        due = {state.node.name for state in snapshot.nodes if state.due and may_move(snapshot, state)}
        assert plan.returns == sorted(due - wanted), seed


def test_trials_keep_within_their_window_and_the_budget(plans):
    for seed, snapshot, plan in plans:
        tried, cost = defaultdict(list), Counter()
        for each, verdict, planned in turns(snapshot, plan):
            record = snapshot.records.get(each.workload, Record())
            if verdict.node and is_trial(snapshot, each) and not each.workload.gang:
                tried[each.workload].append(verdict.node)
                assert len(set(tried[each.workload])) == len(tried[each.workload]) <= record.trials, seed
                assert verdict.prospect is Prospect.LOAN, seed
                assert not record.backing_off, seed
                if verdict.node in plan.loans and not planned[verdict.node] and record.trials == 1:
                    cost[snapshot.members[each.borrower].group] += 1
        assert all(snapshot.spent[group] + count <= BUDGET for group, count in cost.items()), seed


def test_a_gang_on_trial_that_backs_off_or_has_no_budget_borrows_nothing(plans):
    for seed, snapshot, plan in plans:
        for gang in ("one", "two"):
            pods = [each for each in snapshot.demand if each.workload.gang == gang]
            records = [snapshot.records.get(each.workload, Record()) for each in pods]
            spent = snapshot.spent["g"] >= BUDGET
            if all(is_trial(snapshot, each) for each in pods) and all(
                record.backing_off or (spent and record.trials == 1) for record in records
            ):
                assert not any(plan.verdicts[each.pod].node in plan.loans for each in pods), seed


def test_the_order_of_the_input_does_not_matter(plans):
    def shuffled(items):
        return random.Random(seed).sample(list(items), len(items))

    for seed, snapshot, plan in plans:
        nodes, members, demand = map(shuffled, (snapshot.nodes, snapshot.members.items(), snapshot.demand))
        other = plan_loans(dataclasses.replace(snapshot, nodes=nodes, members=dict(members), demand=demand))
        assert other == plan, seed
        assert list(other.loans) == list(plan.loans), seed
