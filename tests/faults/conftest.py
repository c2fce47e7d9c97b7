"""The fixtures that put a fault between a controller and the API server."""

import asyncio
import threading
from concurrent.futures import Future

import pytest

from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.node_shuffler import NodeShuffler
from shuffler.settings import Settings
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


@pytest.fixture
def proxy(cluster, tmp_path):
    """Forwards everything until it is given rules. Connect through `proxy.kubeconfig`."""
    with Proxy(cluster.control_plane, tmp_path / "proxy.kubeconfig") as proxy:
        yield proxy


class InProcess:
    """Runs parts of the product behind the proxy, on an event loop in another thread."""

    def __init__(self, loop, connection):
        self._loop = loop
        self.connection = connection
        self.client = Client(connection)
        self.running = []

    def start(self, coroutine):
        """Returns its Future. It is cancelled at the end of the test, which fails if it has crashed."""
        self.running.append(asyncio.run_coroutine_threadsafe(coroutine, self._loop))
        return self.running[-1]

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def shuffler(self, *, wait=True, **settings):
        """A running NodeShuffler that, unless `wait` is false, is ready and leads."""
        shuffler = NodeShuffler(self.client, Settings(**{"settle": 0.05, **settings}))
        self.start(shuffler.run())
        eventually(lambda: not wait or self.call(_in_charge(shuffler)), interval=0.02)
        return shuffler


async def _in_charge(shuffler):
    return shuffler.state.may_act


@pytest.fixture
def in_process(proxy):
    started, finished = Future(), threading.Event()

    async def serve():
        async with connect(str(proxy.kubeconfig)) as connection:
            started.set_result(InProcess(asyncio.get_running_loop(), connection))
            await asyncio.to_thread(finished.wait)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    thread = threading.Thread(target=asyncio.run, args=[serve()], name="in-process", daemon=True)
    thread.start()
    product = started.result(60)
    yield product
    ended = [future for future in product.running if not future.cancel()]
    finished.set()
    thread.join()
    for future in ended:
        future.result()
