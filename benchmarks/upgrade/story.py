"""A full cluster whose first member borrows nodes is upgraded and rolled back, while pods come and go."""

import asyncio
import itertools
import time
from dataclasses import dataclass

from benchmarks.upgrade import nodes
from benchmarks.upgrade.cert_manager import CertManager
from benchmarks.upgrade.releases import Release, steps
from shuffler.kube.resources import NODES
from shuffler.sandbox.waiting import until
from testbed.installed.load import SLOTS, Load, open_load
from testbed.installed.site import Site, open_site
from testbed.judging import judge
from testbed.tasks import background

_GROUP, _MEMBERS, _UNUSED = "shards", ("shards", "shards-2", "shards-3", "shards-4"), "shards-5"
_NODES = 24
_LIFETIME = 8.0
_LOANS = 2
_PATIENCE = 150.0

INSTALL = {
    "Helm": "helm install node-shuffler manifests/chart --set groups.shards.members=4",
    "kubectl": """
        kubectl apply -f crds/
        kubectl apply -k manifests/
        shuffler scheduler-config shards --members 4 | kubectl apply -f -
    """,
}
PARTS = {"members": "kube-scheduler", "router": "router", "controller": "shuffler"}  # And their containers.
_INSTALLED = """
    kubectl get --all-namespaces --output=name --selector=app.kubernetes.io/name \\
      deployments,poddisruptionbudgets,services,configmaps,secrets,serviceaccounts,roles,rolebindings,\\
clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,\\
validatingwebhookconfigurations,mutatingwebhookconfigurations,schedulers
"""


@dataclass(frozen=True)
class Story:
    old: Release
    new: Release
    tool: str  # A key of INSTALL.
    order: tuple[str, ...]  # In which the PARTS get their new pods.
    gap: float  # The seconds from one part to the next.

    async def play(self) -> list[str]:
        """Prints what happens, and returns the broken promises."""
        sources = {each.version: each.folder for each in (self.old, self.new)}
        async with (
            open_site(sources) as site,
            open_load(site.cluster, _NODES, _LIFETIME) as load,
            background() as start,
        ):
            cert_manager = CertManager(site.cluster)  # The older router needs it, unless Helm installs it.
            await cert_manager.install()
            start(cert_manager.run())
            faults = await self._there_and_back(site, load)
            return [*faults, *site.deployments.crashes]

    async def _there_and_back(self, site: Site, load: Load) -> list[str]:
        await site.shell(INSTALL[self.tool], self.old.folder)
        await site.rolled_out()
        installed = set((await site.shell(_INSTALLED)).split())
        load.population = {_GROUP: _NODES * SLOTS * 2 // 3, f"{_GROUP}!": _NODES * SLOTS // 2}
        load.gating = _GROUP
        await until(lambda: _lent(load) >= _LOANS, "nodes to be lent")
        site.deployments.delays = {PARTS[part]: self.gap * place for place, part in enumerate(self.order)}

        await self._change(site, load, f"Upgrade with {self.tool}", self.old, self.new)
        await load.release()
        faults = await _stuck(site, load, _GROUP)

        load.gating = f"{_UNUSED}!"  # As if the group had been larger for a while.
        await load.grow_gangs()
        load.gating = _GROUP
        await self._change(site, load, f"Roll back with {self.tool}", self.new, self.old)
        faults += await _stuck(site, load, None)
        present = set((await site.shell(_INSTALLED)).split())
        faults += [f"the rollback left {name}" for name in sorted(present - installed)]
        faults += [f"the rollback removed {name}" for name in sorted(installed - present)]
        faults += await load.finish()
        print(f"  {len(load.created)} pods were created, and {len(load.record.bound)} bound.")
        return faults

    async def _change(self, site: Site, load: Load, heading: str, start: Release, end: Release) -> None:
        """Follows the changelog, and prints each mix of versions that ran meanwhile."""
        before, stages = site.deployments.serving, list[tuple[str, float]]()

        def versions(container: str) -> str:
            pods = [pod for pod in site.deployments.serving if pod.name == container]
            return "+".join(sorted({start.version if pod in before else end.version for pod in pods}))

        async def note_stages() -> None:
            while True:
                stage = ", ".join(f"{part} {versions(container)}" for part, container in PARTS.items())
                if not stages or stage != stages[-1][0]:
                    stages.append((stage, time.monotonic()))
                await asyncio.sleep(1)

        print(f"  {heading}, while {_lent(load)} of {_NODES} nodes are on loan:")
        async with background() as begin:
            begin(note_stages())
            await site.shell(steps(heading), end.folder, REVISION="1", NAMES=_UNUSED)
            await site.rolled_out()
        wrong = {breach.pod for breach in judge.breaches(load.record)}
        for (stage, since), (_, to) in itertools.pairwise([*stages, ("", time.monotonic())]):
            bound = {life.pod.name for life in load.record.bound if since <= life.bound < to}
            print(f"    {to - since:3.0f} s {len(bound):4} binds {len(bound & wrong):3} wrong  {stage}")


def _lent(load: Load) -> int:
    return sum(nodes.LOAN in node.metadata.annotations for node in load.record.nodes.values())


async def _stuck(site: Site, load: Load, group: str | None) -> list[str]:
    """Every node must be seen in service, and take another pod."""
    seen, deadline = time.monotonic(), time.monotonic() + _PATIENCE
    left: dict[str, str | None] = {
        node["metadata"]["name"]: None for node in await site.cluster.items(NODES.path())
    }
    while left and time.monotonic() < deadline:
        await asyncio.sleep(1)
        used = {life.node for life in load.record.bound if life.bound > seen}
        for node in await site.cluster.items(NODES.path()):
            if (name := node["metadata"]["name"]) in left:
                left[name] = nodes.obstacle(node, _MEMBERS, group) or (
                    None if name in used else "takes no pod"
                )
        left = {name: obstacle for name, obstacle in left.items() if obstacle}
    return [f"{name} {obstacle}" for name, obstacle in left.items()]
