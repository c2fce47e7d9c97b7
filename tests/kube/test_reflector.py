"""What a reflector keeps across a second list."""

import asyncio
import json
from contextlib import asynccontextmanager

from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NODES
from shuffler.kube.transport import Response
from tests.simulation.world import simulated


class Expiring:
    """A transport on which every watch has expired, and the node `changing` changes between lists."""

    namespace = "default"
    version = 1

    async def send(self, request):
        self.version += 1
        versions = {"steady": "1", "changing": str(self.version)}
        items = [{"metadata": {"name": n, "uid": n, "resourceVersion": v}} for n, v in versions.items()]
        page = {"metadata": {"resourceVersion": str(self.version)}, "items": items}
        return Response(200, json.dumps(page).encode())

    @asynccontextmanager
    async def stream(self, request):
        yield Response(410, b"")


@simulated()
async def test_a_second_list_makes_no_second_copy_of_what_is_unchanged(world):
    updates = asyncio.Queue()
    handlers = Handlers(lambda _: None, update=lambda old, new: updates.put_nowait((new.name, new is old)))
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(Reflector(Client(Expiring()), NODES, handlers, 60).run())
        reused = dict([await updates.get(), await updates.get()])
        following.cancel()
    assert reused == {"steady": True, "changing": False}
