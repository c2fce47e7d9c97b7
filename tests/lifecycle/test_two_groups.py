"""Two groups and a scheduler outside both, each with more pods than it has room for."""

import json
from collections import Counter

from shuffler.api import keys
from shuffler.kube.resources import NODES
from shuffler.sandbox.waiting import until
from testbed.installed.load import SLOTS, open_load
from testbed.tasks import background

# Each side has two nodes, so it always keeps one on which pods end. That wakes its backlog, which would
# otherwise wait half a minute for kube-scheduler's sweep.
SHARES = {"a": 1, "a-2": 1, "b": 1, "b-2": 1, "solo": 2}
VALUES = "replicas=1,router.replicas=1,rebalanceDelay=0s"
INSTALL = f"""
    helm install shuffler manifests/chart --disable-openapi-validation --set {VALUES} \
      --set groups.a.members=2,groups.a.replicas=1,groups.b.members=2,groups.b.replicas=1
    shuffler scheduler-config solo --replicas 1 | kubectl apply --validate=false -f -
    kubectl patch scheduler solo --type=merge --patch='{{"spec": {{"weight": 2}}}}'
"""


def side(scheduler):
    return scheduler.partition("-")[0]


class History:
    """Each node's owners and each bind, at their revisions in etcd, which orders all kinds alike."""

    def __init__(self, record):
        self.owners, self.binds = {}, {}
        record.listeners.append(self._see_pod)

    async def follow_nodes(self, session):
        async with session.get(NODES.path(), params={"watch": "true", "resourceVersion": "0"}) as response:
            async for line in response.content:
                metadata = json.loads(line)["object"]["metadata"]
                change = int(metadata["resourceVersion"]), metadata["annotations"][keys.OWNER]
                self.owners.setdefault(metadata["name"], []).append(change)

    def trespasses(self):
        return [
            (life.pod.name, life.pod.spec.scheduler_name, life.node, owner)
            for life, revision in self.binds.items()
            for _, owner in [max(change for change in self.owners[life.node] if change[0] < revision)]
            if side(owner) != side(life.pod.spec.scheduler_name)
        ]

    def _see_pod(self, life):
        if life.node:
            self.binds.setdefault(life, int(life.pod.metadata.resource_version))


async def test_a_node_goes_round_under_a_backlog_and_only_its_owners_side_ever_binds_to_it(running_site):
    def owners():
        return {name: node.labels.get(keys.LABEL) for name, node in load.record.nodes.items()}

    def users(node):
        return [side(life.pod.spec.scheduler_name) for life in load.record.bound if life.node == node]

    def without_room():
        pods = [life.pod for life in load.record.pending]
        return {side(pod.spec.scheduler_name) for pod in pods if pod.condition("PodScheduled").reason}

    async def takes_a_round_of_pods(node, name):
        await until(lambda: users(node)[-SLOTS:] == [name] * SLOTS, f"{name} to fill {node}")

    async with (
        running_site as site,
        open_load(site.cluster, sum(SHARES.values()), lifetime=3) as load,
        background() as start,
    ):
        await site.shell(INSTALL)
        await site.rolled_out()
        await until(lambda: Counter(owners().values()) == SHARES, "the nodes to be shared out")
        history = History(load.record)
        start(history.follow_nodes(site.cluster.session))
        await until(lambda: history.owners.keys() == owners().keys(), "the watch of nodes")
        load.population = dict.fromkeys(["a", "b", "solo"], 3 * SLOTS + 2)
        node = next(name for name, owner in owners().items() if owner == "a-2")
        await takes_a_round_of_pods(node, "a")

        for target in ("b-2", "solo", "a"):
            await until(lambda: without_room() == {"a", "b", "solo"}, "a backlog on every side")
            await site.cluster.patch(NODES.path(node), {"metadata": {"annotations": {keys.PIN: target}}})
            await takes_a_round_of_pods(node, side(target))

        assert await load.finish() == []
        assert history.trespasses() == []
        assert site.deployments.crashes == []
