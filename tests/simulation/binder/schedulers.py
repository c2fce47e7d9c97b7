"""A scheduler that behaves as kube-scheduler does, on a view of the pods that is out of date."""

import asyncio
import random
from collections import Counter

from shuffler.runtime.timing import now
from tests.simulation.binder.pods import PODS, conflicts, fits
from tests.simulation.promises import seconds


class Scheduler:
    """It packs nodes, so all schedulers want the same one. It knows only its own binds and nominations."""

    def __init__(self, cluster, name):
        self.name = name
        self.lag = 0.0  # Of its watch.
        self.longest_permit = 0.0  # Between choosing a node and binding.
        self._cluster, self._rng = cluster, random.Random(cluster.rng.random())
        self._read = 0  # So much of the history.
        self._waiting = {}  # The UID of each of its own pods.
        self._placed, self._assumed, self._nominated = {}, {}, {}  # The node of each pod.
        self._leaving = {}
        self._failures, self._retry_at = Counter(), {}

    async def run(self):
        async with asyncio.TaskGroup() as binds:
            while True:
                await asyncio.sleep(self._rng.uniform(0.05, 0.4))
                self._watch()
                for pod in sorted(self._waiting, key=lambda pod: -pod.priority):
                    due = pod not in self._assumed and now() >= self._retry_at.get(pod, 0)
                    if due and (node := self._choose(pod)):
                        self._assumed[pod] = node
                        binds.create_task(self._bind(pod, self._waiting[pod], node))

    def _watch(self):
        history = self._cluster.api.history
        while self._read < len(history) and seconds(change := history[self._read]) <= now() - self.lag:
            self._read += 1
            if change.collection == PODS:
                self._see(change)

    def _see(self, change):
        body = change.after or change.before
        uid, node = body["metadata"]["uid"], body["spec"].get("nodeName")
        pod = self._cluster.pods[uid]
        if change.after and not node:
            if pod.scheduler == self.name:
                self._waiting[pod] = uid
            return
        for table in (self._waiting, self._assumed, self._nominated, self._placed, self._leaving):
            table.pop(pod, None)
        if change.after:
            self._placed[pod] = node
            if "deletionTimestamp" in body["metadata"]:
                self._leaving[pod] = node

    def _choose(self, pod):
        held = {other: node for other, node in self._nominated.items() if other.priority >= pod.priority}
        taken = held | self._placed | self._assumed
        taken.pop(pod, None)
        nodes = [node for node in self._cluster.nodes if fits(pod, node, taken)]
        if not nodes:
            self._retry_at[pod] = now() + 1
            if pod.priority and self._nominated.get(pod) not in self._leaving.values():
                self._preempt(pod, taken)
            return None
        tainted = self._cluster.tainted()

        def score(node):
            used = sum(other.cpu for other, there in taken.items() if there == node)
            return node == self._nominated.get(pod), node not in tainted, used

        return max(nodes, key=score)

    def _preempt(self, pod, taken):
        lower = [other for other in self._placed if other.priority < pod.priority]
        for node in self._cluster.nodes:
            if fits(pod, node, {o: there for o, there in taken.items() if there != node or o not in lower}):
                self._nominate(pod, node)
                in_the_way = (other for _, others in conflicts(pod, node, taken) for other in others)
                for victim in dict.fromkeys(other for other in in_the_way if other in lower):
                    self._cluster.evict(victim, self._rng.uniform(0, 8))
                return
        self._nominate(pod, None)

    def _nominate(self, pod, node):
        if self._nominated.pop(pod, None) != node:
            self._cluster.nominate(pod, node)
        if node:
            self._nominated[pod] = node

    async def _bind(self, pod, uid, node):
        chosen_at = now()
        await asyncio.sleep(self._rng.uniform(0, self.longest_permit))
        if not await self._cluster.bind(pod, uid, node, chosen_at):
            self._assumed.pop(pod, None)
            self._nominate(pod, None)
            self._retry_at[pod] = now() + min(2 ** self._failures[pod], 10)
            self._failures[pod] += 1
