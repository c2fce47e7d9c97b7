"""Adds up what the pods in a list request."""

from collections import Counter, defaultdict

import msgspec

from testbed.judging.objects import Node, Pod, amounts


def overcommitted(nodes, pods):
    """The names of the nodes whose pods request more of anything than is allocatable."""
    requested = defaultdict(Counter)
    for pod in msgspec.convert(pods, list[Pod]):
        requested[pod.spec.node_name] += pod.requests
    nodes = msgspec.convert(nodes, list[Node])
    return sorted(node.name for node in nodes if requested[node.name] - amounts(node.status.allocatable))
