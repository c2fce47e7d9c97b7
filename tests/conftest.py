"""The fixtures of the integration tests: one control plane per worker, emptied before each test."""

import gc
import os
import re
import signal
from contextlib import closing

import pytest

from testbed.control_plane import ControlPlane

pytest.register_assert_rewrite("tests.support")

from tests.support.cluster import Cluster  # noqa: E402
from tests.support.controller import Controller  # noqa: E402
from tests.support.forked import Forked  # noqa: E402

_CONTROLLERS = pytest.StashKey[list[Controller]]()
# Where a file can take half a minute or more.
_SLOW = re.compile(
    r"tests/(comparison|examples|faults|integration|lifecycle|ui)/"
    r"|/test_(admission|demo|disruptions|helm|kube_schedulers|packaging|planner|seeds)\.py"
)
_APISERVER_FLAGS = ["--enable-priority-and-fairness=false"]  # It costs CPU time, and no test fills a queue.


class _SharedControlPlane(ControlPlane):
    _process_type = Forked


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would each command that a test ends with Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Half of the CPU time goes to Go programs. These make them collect less often, and not spin for work.
    os.environ.setdefault("GOGC", "400")
    os.environ.setdefault("GOMAXPROCS", "1")


def pytest_collection_modifyitems(items):
    """A worker runs a whole file. Slow ones move up by half, so that no run ends with most workers idle."""
    files = dict.fromkeys(item.path for item in items)
    places = {path: place / 2 if _SLOW.search(str(path)) else place for place, path in enumerate(files)}
    items.sort(key=lambda item: (places[item.path], item.path))


def pytest_collection_finish():
    """What is imported by now stays to the end, so the collector need not walk it during each simulation."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def control_plane():
    with _SharedControlPlane(apiserver_flags=_APISERVER_FLAGS) as plane:
        with closing(Cluster(plane)) as cluster:
            cluster.reset()  # Before a test that needs no `cluster` can store anything.
        yield plane


@pytest.fixture
def cluster(control_plane):
    """A running API server with all our CRDs, and nothing that another test has stored."""
    cluster = Cluster(control_plane)
    cluster.reset()
    yield cluster
    cluster.close()


@pytest.fixture
def new_interpreters(monkeypatch):
    """No controller or router is forked. A fork shares its hash seed, and skips the interpreter's exit."""
    monkeypatch.setenv("PYTHONFAULTHANDLER", "1")


@pytest.fixture
def controller(cluster, request, tmp_path):
    """Starts `shuffler run` with the given flags and, unless `wait` is false, waits until it is ready."""
    started = request.node.stash[_CONTROLLERS] = []

    def start(*flags, kubeconfig=cluster.kubeconfig, wait=True, **options):
        log = tmp_path / f"controller-{len(started)}.log"
        started.append(Controller(*flags, kubeconfig=kubeconfig, log=log, **options))
        return started[-1].wait_until_ready() if wait else started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for process in item.stash.get(_CONTROLLERS, []):
            report.sections.append((process.log.name, process.logs()[-20_000:]))
    return report
