"""The fixtures that put a fault between a controller and the API server."""

import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def proxy(cluster, tmp_path):
    """Forwards everything until it is given rules. Connect through `proxy.kubeconfig`."""
    with Proxy(cluster.control_plane, tmp_path / "proxy.kubeconfig") as proxy:
        yield proxy
