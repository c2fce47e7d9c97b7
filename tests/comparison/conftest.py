"""The stage that these tests share."""

import pytest

from comparison.stage import open_stage


@pytest.fixture(scope="package")
def stage():
    """It has a control plane of its own, since `cluster` would delete its Schedulers and Leases."""
    with open_stage() as stage:
        yield stage
