"""Real kube-schedulers as a group's members, and a steady stream of pods for them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from testbed.kube_scheduler import KubeScheduler
from tests.admission.pods import ZONE, pods_in


def configs(members, **options):
    return GroupConfig(SchedulerConfig("shards", **options), members).member_configs()


def spreading(when="DoNotSchedule"):
    """A configuration that spreads over zones by default."""
    rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": when}
    args = {"defaultingType": "List", "defaultConstraints": [rule]}
    return {"profiles": [{"pluginConfig": [{"name": "PodTopologySpread", "args": args}]}]}


def start(cluster, stack, members):
    """Side by side. Returns the schedulers by name."""
    with ThreadPoolExecutor() as threads:
        started = threads.map(stack.enter_context, [KubeScheduler(cluster.control_plane, m) for m in members])
        return {each.name: each for each in started}


def nodes_of_pods(cluster):
    """By the pod's name. None if it is not bound."""
    return {
        each["metadata"]["name"]: each["spec"].get("nodeName") for each in cluster.get(pods_in())["items"]
    }


@contextmanager
def repeating(step, interval):
    """Calls `step` in the background. If that fails, so does the block, at its end."""
    stop = threading.Event()

    def repeat():
        while not stop.wait(interval):
            step()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
            running.result()
