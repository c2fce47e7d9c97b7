"""Each rule's race, between real kube-schedulers: it goes wrong without the binder, and not with it.

The extender holds the schedulers between their look at the cluster and their binds, so the race is certain.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api.keys import LABEL
from testbed.kube_scheduler import KubeScheduler
from testbed.nodes import node_body
from testbed.router import Router
from tests.admission.binder.extender import PATIENCE, extender
from tests.admission.binder.objects import (
    BIND_COMPLETED,
    DRIVER,
    NAMESPACES,
    bind,
    claims_in,
    is_unschedulable,
    volume,
)
from tests.admission.binder.races import LEFT, MEMBER, NAMESPACE, PLACES, RIGHT, ROOM, races
from tests.admission.pods import HOST, ZONE, metric, pod, pods_in
from tests.support.api import NODES, OWNER
from tests.support.waiting import eventually

PODS, CLAIMS = pods_in(NAMESPACE), claims_in(NAMESPACE)
RACE = "example.com/race"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
OUTSIDER = "outsider"


class FirstTry:
    """Of one pod: its scheduler has looked, and waits to be let go."""

    def __init__(self, node):
        self.node, self.looked, self.go = node, threading.Event(), threading.Event()


class Referee:
    def __init__(self, cluster):
        self._cluster = cluster
        self._tries = {}
        self.guarded = False

    def choose(self, name, nodes):
        """As the extender. At a pod's later tries, its scheduler has a free choice."""
        first = self._tries.get(name)
        if not first or first.looked.is_set():
            return nodes
        first.looked.set()
        first.go.wait(PATIENCE)
        return [first.node] if first.node in nodes else nodes

    def let_all_go(self):
        for each in self._tries.values():
            each.go.set()

    def prepare(self, race):
        for place in PLACES:
            labels = {RACE: race.name, ZONE: race.node(place[0]), LABEL: MEMBER}
            node = node_body(race.node(place), labels=labels, annotations={OWNER: MEMBER})
            self._cluster.create(NODES, node | {"status": {"capacity": ROOM | race.room}})
        for collection, body in race.objects:
            self._cluster.create(collection, body)

    def run(self, race):
        """Returns once each scheduler is free for the next race."""
        for name, entrant in zip(race.pods, race.entrants, strict=True):
            self._tries[name] = FirstTry(race.node(entrant.choice))
            metadata, spec = {"labels": entrant.labels}, {"nodeSelector": {RACE: race.name}, **entrant.spec}
            self._cluster.create(PODS, pod(name, entrant.scheduler, 0, metadata=metadata, **spec))
        for name in race.pods[:2]:  # Any others queue behind these.
            assert self._tries[name].looked.wait(PATIENCE), f"no scheduler has found a node for {name}"
        match race.course:
            case "in order":
                self._let_bind(race.pods[0])
            case "node leaves":
                self._give_node_away(race)
            case "volume is made":
                self._make_volume_slowly(race)
        self.let_all_go()

    def results(self, races):
        """Each entrant's place by race, once every pod is bound or has nowhere to go."""

        def settled():
            pods = {each["metadata"]["name"]: each for each in self._cluster.get(PODS)["items"]}
            places = {name: each["spec"].get("nodeName", "")[-2:] or None for name, each in pods.items()}
            for race in races:
                waiting = [pods[name] for name in race.pods if not places[name]]
                assert all(map(is_unschedulable, waiting)), waiting
                assert not self.guarded or len(waiting) <= race.losers, waiting
            return {race.name: [places[name] for name in race.pods] for race in races}

        return eventually(settled)

    def _let_bind(self, name):
        self._tries[name].go.set()
        eventually(lambda: self._cluster.get(f"{PODS}/{name}")["spec"].get("nodeName"), interval=0.05)

    def _wait_until_refused(self, name):
        """The binder learns of nodes and claims from its watches, which we must not outrun."""
        node = self._tries[name].node
        if self.guarded:
            eventually(lambda: bind(self._cluster, NAMESPACE, name, node, dryRun="All").status_code == 409)

    def _give_node_away(self, race):
        metadata = {"labels": {LABEL: OUTSIDER}, "annotations": {OWNER: OUTSIDER}}
        self._cluster.patch(f"{NODES}/{race.node('a1')}", {"metadata": metadata})
        self._wait_until_refused(race.pods[0])

    def _make_volume_slowly(self, race):
        """As the volume controller would, with a provisioner that takes until the second pod is bound."""
        (first, second), node, path = race.pods, race.node("a1"), f"{CLAIMS}/{race.name}"
        self._tries[first].go.set()
        eventually(lambda: node in self._cluster.get(path)["metadata"].get("annotations", {}).values())
        self._cluster.patch(path, {"metadata": {"annotations": {PROVISIONER: DRIVER}}})
        self._wait_until_refused(second)
        self._let_bind(second)
        collection, body = volume(race.name)
        there = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
        body["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [there]}}
        self._cluster.create(collection, body)
        bound = {"metadata": {"annotations": BIND_COMPLETED}, "spec": {"volumeName": race.name}}
        self._cluster.patch(path, bound)


def test_each_rule_is_broken_by_a_race_without_the_binder_and_by_none_with_it(cluster, stack):
    referee, unguarded, guarded = Referee(cluster), races("without"), races("with")
    cluster.create(NAMESPACES, {"metadata": {"name": NAMESPACE}})
    cluster.add_scheduler(OUTSIDER)
    for race in (*unguarded, *guarded):
        referee.prepare(race)
    base = stack.enter_context(extender(referee.choose))
    configs = [SchedulerConfig(name, confined=False, base=base, qps=500) for name in (LEFT, RIGHT)]
    configs.append(SchedulerConfig(MEMBER, group=MEMBER, base=base))
    with ThreadPoolExecutor() as threads:
        list(
            threads.map(stack.enter_context, [KubeScheduler(cluster.control_plane, each) for each in configs])
        )
    stack.callback(referee.let_all_go)

    for race in unguarded:
        referee.run(race)
    places = referee.results(unguarded)
    assert {
        race.name: places[race.name] for race in unguarded if not race.went_wrong(*places[race.name])
    } == {}

    router = stack.enter_context(Router(cluster.control_plane, []))
    eventually(lambda: metric(router, "leader_election_master_status"))
    referee.guarded = True
    for race in guarded:
        referee.run(race)
    places = referee.results(guarded)
    assert {race.name: places[race.name] for race in guarded if race.went_wrong(*places[race.name])} == {}

    assert [race.name for race in guarded if places[race.name].count(None) != race.losers] == []
    rules = [race.rule for race in guarded]
    for rule in set(rules):
        assert metric(router, "shuffler_binds_total", result=rule) >= rules.count(rule), rule
