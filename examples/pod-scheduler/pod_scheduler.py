"""A small pod scheduler: each pod goes to the node of its partition that has the fewest.

It counts pods only. Resource requests, affinity and tolerations are left to a real one.
"""

import argparse
import asyncio
import contextlib
import logging
import sys
import time

from kubernetes.client import Configuration
from kubernetes.utils import parse_quantity

from shuffler.participant import InputError, Node, Partition, Pod, ShufflerError, participate

log = logging.getLogger("pod-scheduler")

BINDS_AT_ONCE = 8
REST = 1.0  # Seconds between two lists of the pending pods.
RECOUNT = 30.0  # And between two of every node's pods, while a pod finds no room.


def fits(partition: Partition, pod: Pod, node: Node) -> bool:
    room = int(parse_quantity(node.allocatable.get("pods", "0")))  # type: ignore[no-untyped-call]
    return (
        not node.spec.get("unschedulable")
        and all(taint["effect"] == "PreferNoSchedule" for taint in node.spec.get("taints", []))
        and pod.spec.get("nodeSelector", {}).items() <= node.labels.items()
        and len(partition.pods(node.name)) < room
    )


async def place(partition: Partition, pod: Pod, slots: asyncio.Semaphore) -> bool:
    """False if no node has room."""
    async with slots:
        # Nothing is awaited between the choice and the bind, which takes the room at once.
        names = [name for name, node in partition.nodes.items() if fits(partition, pod, node)]
        if not names:
            return False
        node = min(names, key=lambda name: len(partition.pods(name)))
        try:
            await partition.bind(pod, node)
            log.info("bound %s/%s to %s", pod.namespace, pod.name, node)
        except ShufflerError as error:
            log.warning("%s", error)
        return True


async def schedule(
    name: str, kubeconfig: str | None = None, configuration: Configuration | None = None
) -> None:
    slots, counted = asyncio.Semaphore(BINDS_AT_ONCE), time.monotonic()
    async with participate(name, kubeconfig=kubeconfig, configuration=configuration) as partition:
        while True:
            try:
                pods = await partition.pending_pods()
                placed = await asyncio.gather(*(place(partition, pod, slots) for pod in pods))
                if not all(placed) and time.monotonic() > counted + RECOUNT:
                    for node in partition.nodes:  # Pods may have ended since.
                        await partition.refresh(node)
                    counted = time.monotonic()
            except ShufflerError as error:
                log.warning("%s", error)
            await asyncio.sleep(REST)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="of its Scheduler, and its pods' spec.schedulerName")
    parser.add_argument("--kubeconfig")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(schedule(arguments.name, arguments.kubeconfig))
    except ShufflerError as error:
        sys.stderr.write(f"error: {error}\n")
        sys.exit(2 if isinstance(error, InputError) else 1)
