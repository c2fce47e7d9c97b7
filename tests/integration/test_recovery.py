"""Without its API server or its CRD the controller says what to do, and recovers with no restart."""

from tests.support.cluster import SCHEDULERS
from tests.support.waiting import eventually, eventually_equal


def wait_until_not_ready(shuffler, words):
    def says_why():
        response = shuffler.get("/readyz")
        assert response is not None
        assert response.status_code == 503
        assert words in response.text
        return words in shuffler.logs()

    eventually(says_why)
    assert shuffler.get("/healthz").ok


def test_it_waits_for_the_api_server_and_then_for_the_scheduler_crd(cluster, controller):
    cluster.add_nodes(4)
    cluster.remove_crd(SCHEDULERS)
    cluster.control_plane.kill_apiserver()
    shuffler = controller(wait=False)
    wait_until_not_ready(shuffler, f"{cluster.control_plane.url}: connection refused; check that the API")

    cluster.control_plane.start_apiserver()
    wait_until_not_ready(shuffler, "kubectl apply -f crds/")

    cluster.install_crd(SCHEDULERS)
    cluster.add_schedulers("a", "b")
    eventually_equal(cluster.sizes, {"a": 2, "b": 2})
    assert shuffler.ready()
    assert "Traceback" not in shuffler.logs()
