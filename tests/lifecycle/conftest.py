"""A control plane of the test's own, on which the chart's Deployments really run."""

import pytest

from shuffler.version import VERSION
from testbed import CHECKOUT
from testbed.installed.site import open_site


@pytest.fixture
def running_site():
    """To enter in the test, so that a failure of its tasks ends the test at once."""
    return open_site({VERSION: CHECKOUT})
