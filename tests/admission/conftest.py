"""The real router, called by the shared control plane."""

from contextlib import ExitStack

import pytest

from testbed.router import Router


@pytest.fixture
def stack(cluster):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def router(cluster, stack):
    def start(*groups, alone=False, **options):
        """`alone`: the binder, with no group."""
        groups = groups or ([] if alone else ["shards"])
        return stack.enter_context(Router(cluster.control_plane, groups, **options))

    return start
