"""A busy group changes its size by Helm alone."""

from collections import Counter

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from shuffler.api import keys
from shuffler.sandbox.waiting import until
from testbed.installed.load import SLOTS, open_load

NODES = 4
RELEASE = "shuffler manifests/chart --disable-openapi-validation"  # tests/manifests validates the chart.
VALUES = "replicas=1,rebalanceDelay=0s,groups.g.replicas=1"


async def routed_by_each_replica(site):
    counts = []
    async with aiohttp.ClientSession() as session:
        for pod in [pod for pod in site.deployments.serving if pod.name == "router"]:
            async with session.get(f"http://127.0.0.1:{pod.ports['metrics']}/metrics") as response:
                families = text_string_to_metric_families(await response.text())
            samples = [sample for family in families for sample in family.samples]
            counts.append(sum(each.value for each in samples if each.name == "shuffler_routed_pods_total"))
    return counts


async def test_from_two_members_to_four_and_back_no_pod_is_lost_and_no_gang_is_split(running_site):
    async def helm(command, *members):
        await site.shell(f"helm {command}")
        await site.rolled_out()
        shares = dict.fromkeys(members, NODES // len(members))
        await until(lambda: owners() == shares, f"the nodes to be shared among {members}")

    def owners():
        return Counter(node.labels.get(keys.LABEL) for node in load.record.nodes.values())

    async with running_site as site, open_load(site.cluster, NODES, lifetime=4) as load:
        await helm(f"install {RELEASE} --set {VALUES},groups.g.members=2", "g", "g-2")
        load.population, load.gating = {"g": NODES * SLOTS + 2}, "g"
        await load.grow_gangs()
        assert {name for names in load.gangs.values() for name in names} == {"g", "g-2"}

        four = "g", "g-2", "g-3", "g-4"
        await helm(f"upgrade {RELEASE} --reuse-values --set groups.g.members=4", *four)
        await load.grow_gangs()
        await until(lambda: load.gated.keys() == set(four), "the routers to know every member")
        await load.release()
        await load.grow_gangs()
        await until(lambda: load.gated.keys() == set(four), "gated pods for every member")
        assert {name for names in load.gangs.values() for name in names} > {"g", "g-2"}

        await helm("rollback shuffler", "g", "g-2")
        await load.grow_gangs()
        assert await load.finish() == []
        assert {gang: names for gang, names in load.gangs.items() if len(names) > 1} == {}
        assert [count > 0 for count in await routed_by_each_replica(site)] == [True, True]
        assert site.deployments.crashes == []
