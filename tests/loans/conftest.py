"""A group that leaves no pod, volume or Event behind."""

import pytest

from benchmarks.loan_cases import CLAIMS, CLASSES, PODS, VOLUMES
from tests.loans.group import EVENTS, Group


@pytest.fixture
def group(cluster):
    group = Group(cluster)
    yield group
    group.journal.stop()
    for collection in (CLAIMS, VOLUMES):  # No controller is there to lift their protection.
        for name in cluster.metadata(collection):
            cluster.patch(f"{collection}/{name}", {"metadata": {"finalizers": None}})
    for collection in (f"{PODS}?gracePeriodSeconds=0", CLAIMS, VOLUMES, CLASSES, EVENTS):
        cluster.delete(collection)
