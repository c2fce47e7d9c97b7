"""A drain goes on from its first survey while the cluster cannot be read."""

from contextlib import aclosing
from unittest.mock import AsyncMock

from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler
from shuffler.inspection import drain
from shuffler.inspection.survey import Survey, machines_of
from shuffler.kube.errors import UnreachableError


async def test_a_failed_first_poll_is_an_obstacle_and_loses_no_node_from_the_count(monkeypatch):
    nodes = machines_of([Node(name, annotations={keys.OWNER: "old"}) for name in "xy"])
    found = Survey(None, {"old": Scheduler("old")}, {}, "", nodes)
    monkeypatch.setattr(drain, "survey", AsyncMock(side_effect=UnreachableError("no answer")))
    async with aclosing(drain.follow(None, found, "old")) as polls:
        assert await anext(polls) == drain.Progress(2, ["The cluster cannot be read: no answer."])
