"""A group on the shared control plane, seen only through the API server."""

import json

from benchmarks.loan_cases import LOAN, PODS, overcommitted
from shuffler.api.keys import ANSWERS, HANDOFF, LABEL, LAST_MOVE
from shuffler.sandbox.kube_scheduler import pod_body
from tests.support.api import NODES, owner_of
from tests.support.recorder import Recorder

EVENTS = "/api/v1/namespaces/default/events"
QUICK = ("--no-leader-elect", "--settle=100ms", "--drain-delay=100ms", "--handoff-timeout=5m")
_MARK = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def annotation(metadata, key):
    """Its JSON, or None."""
    return json.loads(metadata.get("annotations", {}).get(key, "null"))


class Journal(Recorder):
    """Also keeps each version of each node's metadata."""

    def __init__(self, api):
        self._versions = []
        super().__init__(api, NODES)

    def versions(self):
        self.writes()
        return list(self._versions)

    def _observe(self, metadata):
        self._versions.append(metadata)
        super()._observe(metadata)


class Group:
    """No scheduler runs unless a test starts one, so pods are marked and bound by hand."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.journal = Journal(cluster)

    def add_member(self, name, nodes=2, **spec):
        """It hands off by `Drain`."""
        self._cluster.add_scheduler(name, **{"group": "shards", "labelNodes": True, **spec})
        self.add_nodes(name, nodes)

    def add_nodes(self, owner, count=2):
        """They are named `owner`-0 and so on."""
        for number in range(count):
            self._cluster.add_node(f"{owner}-{number}", owner=owner, labels={LABEL: owner})

    def add_untried_pod(self, name, scheduler, **spec):
        """Any drain of that scheduler waits for it."""
        pod = pod_body(name, scheduler, 20)
        pod["spec"] |= spec
        self._cluster.create(PODS, pod)

    def add_waiting_pod(self, name, scheduler, *, only_fits):
        self.add_untried_pod(name, scheduler, nodeSelector={"kubernetes.io/hostname": only_fits})
        self._cluster.patch(f"{PODS}/{name}/status", {"status": {"conditions": [_MARK]}})

    def bind(self, pod, node):
        self._cluster.create(f"{PODS}/{pod}/binding", {"metadata": {"name": pod}, "target": {"name": node}})

    def delete_pod(self, name):
        self._cluster.delete(f"{PODS}/{name}")

    def unbound(self):
        return [pod["name"] for pod in self._cluster.list_metadata(PODS, fieldSelector="spec.nodeName=")[1]]

    def overcommitted(self):
        return overcommitted(self._cluster.get(NODES)["items"], self._cluster.get(PODS)["items"])

    def loans(self):
        """Each lent node's home and owner."""
        return {
            name: (loan["home"], owner_of(node))
            for name, node in self._cluster.metadata().items()
            if (loan := annotation(node, LOAN))
        }

    def handoffs(self):
        return {
            name: handoff
            for name, node in self._cluster.metadata().items()
            if (handoff := annotation(node, HANDOFF))
        }

    def stuck(self):
        """The nodes that bear a trace of a handoff, or lack their owner's label."""
        return [
            name
            for name, node in self._cluster.metadata().items()
            if node["annotations"].keys() & {HANDOFF, *ANSWERS} or node["labels"].get(LABEL) != owner_of(node)
        ]

    def last_reason(self, node):
        return annotation(self._cluster.get(f"{NODES}/{node}")["metadata"], LAST_MOVE)["reason"]

    def moves(self):
        """The owners that each node has gone to, in order. Nodes that never moved are left out."""
        owners = {}
        for move in self.journal.moves():
            owners.setdefault(move.name, []).append(move.new_owner)
        return owners

    def moved_without_a_loan(self, homes):
        """The nodes that were ever away from `homes` with no loan that says so, or at home with one."""
        return {
            node["name"]
            for node in self.journal.versions()
            if (annotation(node, LOAN) or {}).get("home")
            != (None if owner_of(node) == homes[node["name"]] else homes[node["name"]])
        }

    def bound_by_another_than_the_owner(self):
        """With no kubelet, a pod's last write is its bind. etcd numbers all kinds from one counter."""
        pods = self._cluster.get(PODS, fieldSelector="spec.nodeName!=")["items"]
        versions = self.journal.versions()

        def owner_at_bind(pod):
            bind = int(pod["metadata"]["resourceVersion"])
            node = [each for each in versions if each["name"] == pod["spec"]["nodeName"]]
            return owner_of([each for each in node if int(each["resourceVersion"]) < bind][-1])

        return [pod["metadata"]["name"] for pod in pods if owner_at_bind(pod) != pod["spec"]["schedulerName"]]
