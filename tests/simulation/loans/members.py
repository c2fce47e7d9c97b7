"""Stock schedulers, each confined to its partition, and the provisioner of their volumes.

Like kube-scheduler, one counts a bind in flight in its own memory only, and takes no notice of a node that it
gains: it retries a marked pod in its next sweep, or when a bound pod goes.
"""

import asyncio
from contextvars import Context

from shuffler.units import format_time
from tests.simulation.api import cluster_wide
from tests.simulation.loans.room import CLAIMS, HOST, SELECTED_NODE, VOLUMES, Room, survivors, within
from tests.simulation.schedulers import PODS, handoff_of, label_of, mode_of
from tests.simulation.world import NODES, ROSTER, owner_of, wall_clock

RETRY_PERIOD = 30
_LAG = 0.3  # Of a label. With a marked pod's bind, it must stay below `--drain-delay`.


def names_of(name, spec):
    """Those that its pods may have as `spec.schedulerName`."""
    return [spec.get("schedulerName", name), *spec.get("adopts", ())]


def bind_volume(api, namespace, claim, node):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    volume = f"volume-{api.version}"
    api.create(VOLUMES, {"metadata": {"name": volume}, "spec": spec})
    metadata = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    bound = {"metadata": metadata, "spec": {"volumeName": volume}, "status": {"phase": "Bound"}}
    api.patch(within(CLAIMS, namespace), claim, bound)


class Members:
    def __init__(self, world):
        self.room = Room()
        self.accepts = lambda pod, node: True  # A filter plugin, of which the API shows nothing.
        self.idle = set()  # Schedulers that beat, and try no pod.
        self.bind_times = (0.05,)  # To choose from. A marked pod's is cut to 1.5 s.
        self.volume_time = 20
        self.grace_period = 5
        self._world, self._api = world, world.api
        self._labels = {}  # By node, a moment late.
        self._binds = {}  # By pod: its scheduler, and the pod as it will be once bound.
        self._due = {}  # By scheduler that is about to make a pass: whether that takes in marked pods.
        self._outside = Context()
        world.api.observers.append(self._notice)
        world.schedulers.is_binding = self._is_binding

    def would_take(self, pod, node, others):
        apart = not any(other.app == pod.app and (pod.apart or other.apart) for other in others)
        return apart and self.room.fits(pod, node, others) and self.accepts(pod, node)

    def _is_binding(self, scheduler, node):
        return any((name, pod.node) == (scheduler, node) for name, pod in self._binds.values())

    def _notice(self, change):
        self.room.note(change)
        if change.collection == NODES and change.after:
            self._later(_LAG, self._labels.__setitem__, change.name, label_of(change.after))
        elif change.collection == ROSTER and change.before is None:
            uid = change.after["metadata"]["uid"]
            self._later(self._world.rng.uniform(0, RETRY_PERIOD), self._sweep, change.name, uid)
        elif cluster_wide(change.collection) == PODS:
            gone = change.after is None or change.after["status"]["phase"] == "Succeeded"
            if change.before is None or (gone and "nodeName" in change.before["spec"]):
                for name in self._world.sources:
                    self._wake(name, marked_too=gone)

    def _uid(self, name):
        return name in self._world.sources and self._api.get(ROSTER, name)["metadata"]["uid"]

    def _sweep(self, name, uid):
        if self._uid(name) == uid:
            self._wake(name, marked_too=True)
            self._later(RETRY_PERIOD, self._sweep, name, uid)

    def _wake(self, name, *, marked_too):
        if name not in self._due:
            self._later(0.05, self._make_pass, name)
        self._due[name] = self._due.get(name) or marked_too

    def _make_pass(self, name):
        marked_too = self._due.pop(name)
        if name in self.idle or not self._world.is_up(name):
            return
        names, nodes, failed = names_of(name, self._world.spec(name)), self._partition(name), set()
        pods = [
            pod
            for key, pod in self.room.waiting.items()
            if pod.scheduler in names and key not in self._binds and (marked_too or not pod.marked)
        ]
        for pod in sorted(pods, key=lambda pod: -pod.priority):
            kind = pod[3:]  # All but its identity.
            if kind in failed or not self._place(name, pod, nodes):
                failed.add(kind)
                self._mark(pod)

    def _partition(self, name):
        nodes = self.room.nodes
        if mode_of(self._world.spec(name)) == "Drain":
            return [node for node in nodes if self._labels.get(node) == name]
        owned = (node for node, body in nodes.items() if owner_of(body) == name)
        return [node for node in owned if handoff_of(nodes[node]).get("phase") != "Releasing"]

    def _place(self, name, pod, nodes):
        """Starts a bind, or preempts. Returns whether it did either."""
        expected = [each for scheduler, each in self._binds.values() if scheduler == name] + [
            each._replace(node=each.nominated)
            for key, each in self.room.waiting.items()
            if each.nominated and each.priority >= pod.priority and key not in (pod.key, *self._binds)
        ]
        coming = {node: [each for each in expected if each.node == node] for node in nodes}
        present = {node: list(self.room.bound[node].values()) for node in nodes}
        if feasible := [node for node in nodes if self.would_take(pod, node, present[node] + coming[node])]:
            node = pod.nominated if pod.nominated in feasible else self._world.rng.choice(feasible)
            self._begin_bind(name, pod, node)
            return True
        if pod.nominated in nodes and any(each.terminating for each in present[pod.nominated]):
            return True
        for node in nodes:
            if self.would_take(pod, node, survivors(pod, present[node]) + coming[node]):
                self._preempt(pod, node, [each for each in present[node] if each.priority < pod.priority])
                return True
        if pod.nominated:
            self._patch(pod, {"status": {"nominatedNodeName": None}})
        return False

    def _preempt(self, pod, node, victims):
        for victim in victims:
            if not victim.terminating:
                self._patch(victim, {"metadata": {"deletionTimestamp": format_time(wall_clock())}})
                self._later(self.grace_period, self._remove, victim)
        self._mark(pod, nominatedNodeName=node)

    def _remove(self, pod):
        if pod.key in self.room.pods:
            self._api.delete(within(PODS, pod.namespace), pod.name)

    def _mark(self, pod, **status):
        if not pod.marked:
            mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            status["conditions"] = [mark | {"lastTransitionTime": format_time(wall_clock())}]
        if status:
            self._patch(pod, {"status": status})

    def _begin_bind(self, name, pod, node):
        self._binds[pod.key] = name, pod._replace(node=node)
        for claim in self.room.unbound_claims(pod):
            self._world.annotate(
                within(CLAIMS, pod.namespace), claim["metadata"]["name"], SELECTED_NODE, node
            )
            self._later(self.volume_time, self._provision, pod, node)
        time = self._world.rng.choice(self.bind_times)
        self._go_on_binding(pod.key, self._uid(name), min(time, 1.5) if pod.marked else time)

    def _provision(self, pod, node):
        for claim in self.room.unbound_claims(pod):
            if claim["metadata"]["annotations"][SELECTED_NODE] == node:
                bind_volume(self._api, pod.namespace, claim["metadata"]["name"], node)

    def _go_on_binding(self, key, uid, left):
        """A scheduler forgets its binds when it stops, as it does to give up an adopted name."""
        name, pod = self._binds[key]
        running = self._uid(name) == uid and self._world.is_up(name)
        names = names_of(name, self._world.spec(name)) if running else ()
        if pod.scheduler not in names or key not in self.room.waiting:
            del self._binds[key]
        elif left > 0 or self.room.unbound_claims(pod):
            step = min(left, 1) if left > 0 else 0.5
            self._later(step, self._go_on_binding, key, uid, left - step)
        else:
            del self._binds[key]
            scheduled = {"type": "PodScheduled", "status": "True"}
            scheduled["lastTransitionTime"] = format_time(wall_clock())
            status = {"phase": "Running", "nominatedNodeName": None, "conditions": [scheduled]}
            self._patch(pod, {"spec": {"nodeName": pod.node}, "status": status})

    def _patch(self, pod, patch):
        self._api.patch(within(PODS, pod.namespace), pod.name, patch)

    def _later(self, delay, *call):
        asyncio.get_running_loop().call_later(delay, *call, context=self._outside)
