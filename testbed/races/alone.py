"""One kube-scheduler places a trace, with the binder watching. It has no rival, so it must not be refused."""

from collections import Counter
from contextlib import ExitStack

from shuffler.kube.client import Client
from shuffler.kube.http import connect as connect_client
from shuffler.kube.resources import NODES
from shuffler.sandbox.waiting import enter_together, until
from testbed import programs
from testbed.cluster import PODS, open_cluster
from testbed.control_plane import ControlPlane
from testbed.metrics import binds
from testbed.races.racers import racer
from testbed.router import Router
from testbed.tasks import for_each
from testbed.trace import Trace
from testbed.workload import open_workload

_NAME = "alone"
_CREATORS = 4


async def results(plane: ControlPlane, trace: Trace) -> Counter[str]:
    """Its binds, by result. Once the nodes are full every third pod ends, and others take its room."""
    with ExitStack() as stack:
        await programs.start_kube_schedulers(plane, stack, [racer(_NAME)])
        (router,) = await enter_together(stack, Router(plane, []))
        async with (
            open_cluster(plane) as cluster,
            connect_client(str(plane.kubeconfig)) as connection,
            open_workload(Client(connection)) as workload,
        ):
            await for_each(trace.nodes, lambda node: cluster.create(NODES, node.body()), _CREATORS)
            await for_each(trace.pods, lambda pod: cluster.create(PODS, pod.body(_NAME)), _CREATORS)
            await until(lambda: len(workload.pods) == len(trace.pods) and workload.all_tried(_NAME), "a try")
            ending = [pod.name for pod in workload.pods if pod.node][::3]
            await for_each(ending, lambda name: cluster.delete(f"{PODS.path(name)}?gracePeriodSeconds=0"), 1)
            await until(lambda: len(workload.pods) == len(trace.pods) - len(ending), "the pods to end")
            await until(lambda: workload.all_tried(_NAME), "the last binds")
        return await binds(router)
