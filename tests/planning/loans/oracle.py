"""Seeded snapshots, and the rules of a loan in the plainest form: one pod and one node at a time."""

import random
from collections import Counter

from shuffler.api.scheduling import (
    ANY_ADDRESS,
    Footprint,
    HostPort,
    Match,
    NodeSummary,
    PodTerm,
    Relation,
    Taint,
    Toleration,
    Workload,
)
from shuffler.planning.loans.snapshot import Demand, Member, NodeState, Record, Snapshot, Usage

_PORT = HostPort("TCP", 80, ANY_ADDRESS)
_GROUPS = {"a": "g", "b": "g", "c": "g", "d": "g", "x": "h", "y": "h"}


def node(name, owner, cpu=4, *, memory=8, pods=(), labels=(), taints=(), **fields):
    labels, room = {"host": name, **dict(labels)}, {"cpu": cpu, "memory": memory, "pods": 5}
    summary = NodeSummary(name, name, "1", labels, allocatable=room, taints=taints)
    return NodeState(summary, Usage.of(Counter(pods)), owner, **fields)


def bound(cpu, priority=0, *, labels=(), ports=()):
    return Footprint("ns", labels, priority, (("cpu", cpu), ("pods", 1)), ports)


def pod(name, borrower="a", cpu=4, *, memory=1, created="", volumes=(), problem="", **fields):
    workload = Workload("ns", borrower, (("cpu", cpu), ("memory", memory), ("pods", 1)), **fields)
    return Demand(name, borrower, workload, created, volumes, problem)


def selector(key, *values):
    return ((Match(key, "In", values),),)


def term(relation, key="host", app="web"):
    return PodTerm(relation, key, ("ns",), (Match("app", "In", (app,)),), selects_itself=True)


def random_snapshot(seed, *, trials=False):
    rng = random.Random(seed)

    def sometimes(chance=0.12):
        return rng.random() < chance

    members = {
        name: Member(group, name == "a" or not sometimes(), rng.randrange(3), sometimes())
        for name, group in _GROUPS.items()
    }
    active = [name for name, member in members.items() if member.active]

    def random_node(name):
        owner = rng.choice([*members, None])
        fellows = [each for each in members if each != owner and _GROUPS[each] == _GROUPS.get(owner)]
        home = rng.choice(fellows) if fellows and sometimes(0.3) else None
        labels, ports = (("app", rng.choice(["web", "db"])),), (_PORT,) if sometimes() else ()
        return node(
            name,
            owner,
            rng.randint(2, 10),
            memory=rng.randint(2, 8),
            pods=[bound(rng.randint(1, 3), rng.choice([0, 5]), labels=labels, ports=ports)] * rng.randrange(2)
            + [bound(1, rng.choice([0, 10]))] * rng.randrange(3),
            labels={"zone": rng.choice("123")},
            taints=(Taint("t", effect="NoSchedule"),) if sometimes() else (),
            takers=frozenset([owner, *rng.sample(list(members), 2)]) if owner and sometimes(0.2) else None,
            home=home,
            due=bool(home) and sometimes(0.7),
            **{flag: sometimes() for flag in ("new", "busy", "resting")},
        )

    demand, records = [], {}
    for kind in range(rng.randint(1, 8)):
        fields = {
            "borrower": rng.choice(["a", *active]),
            "cpu": rng.randint(1, 7),
            "memory": rng.randint(1, 4),
            "controller": str(kind),
            "priority": rng.choice([0, 0, 5, 10]),
            "preempts": not sometimes(0.3),
            "ports": (_PORT,) if sometimes() else (),
            "selectors": (selector("zone", *rng.sample("123", 2)),) if sometimes(0.3) else (),
            "volumes": (selector("zone", rng.choice("123")),) if sometimes() else (),
            "tolerations": (Toleration(operator="Exists"),) if sometimes(0.3) else (),
            "problem": "its claim is missing" if sometimes(0.05) else "",
        }
        if sometimes(0.25):
            fields |= {"borrower": "a", "gang": rng.choice(["one", "two"])}
        if trials:
            hint = term(rng.choice(list(Relation)), rng.choice(["host", "zone"]))
            fields |= rng.choice([{}, {"opaque": True}, {"terms": (hint,)}])
        for number in range(rng.randint(1, 4)):
            demand.append(pod(f"ns/p{kind}-{number}", created=str(rng.randrange(5)), **fields))
        if sometimes(0.4):
            history = {
                "refused": sometimes(0.5),
                "trials": rng.choice([1, 1, 2, 4]),
                "failures": rng.randrange(3),
            }
            records[demand[-1].workload] = Record(**history if trials else {}, backing_off=sometimes(0.3))
    nodes = [random_node(f"n{number}") for number in range(rng.randint(4, 24))]
    return Snapshot(nodes, members, demand, records, {group: rng.choice([0, 0, 2.5, 5]) for group in "gh"})


def in_turn(demand):
    ranked = sorted(demand, key=lambda each: (-each.workload.priority, each.created, each.pod))
    gangs = [each.workload.gang or each.pod for each in ranked]

    def turn(each):
        free = not (each.workload.selectors or each.volumes)
        return (
            gangs.index(each.workload.gang or each.pod),
            free,
            [-amount for _, amount in each.workload.requests],
        )

    return sorted(ranked, key=turn)


def fits(pod, state, planned, *, preempting=False):
    """Beside the node's pods, and those that are `planned` for it."""
    workload, node = pod.workload, state.node
    stay = [
        each
        for each in Counter(state.usage.pods).elements()
        if not (preempting and workload.preempts and each.priority < workload.priority)
    ]
    others = stay + [each.workload for each in planned]
    return (
        not pod.problem
        and all(node.labels[each[0][0].key] in each[0][0].values for each in workload.selectors + pod.volumes)
        and bool(workload.tolerations or not node.taints)
        and not (workload.ports and any(each.ports for each in others))
        and all(
            amount + sum(dict(each.requests).get(name, 0) for each in others) <= node.allocatable[name]
            for name, amount in workload.requests
        )
    )


def may_own(snapshot, member, state):
    owner = snapshot.members.get(state.owner)
    fellow = owner is not None and owner.group == snapshot.members[member].group
    return state.owner == member or (fellow and (state.takers is None or member in state.takers))


def may_move(snapshot, state):
    both = [snapshot.members[name] for name in (state.owner, state.home or state.owner)]
    return all(each.active for each in both) and not (state.busy or state.new or state.resting)
