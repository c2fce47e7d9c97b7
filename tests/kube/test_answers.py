"""A watch's lines that are no change."""

import pytest

from shuffler.kube.answers import events
from shuffler.kube.errors import ExpiredError, UnreachableError
from shuffler.kube.resources import NODES, SCHEDULERS

EXPIRED = b'{"type":"ERROR","object":{"metadata":{},"status":"Failure","message":"too old","code":410}}'


@pytest.mark.parametrize("resource", [NODES, SCHEDULERS], ids=["no status", "a status of its own"])
@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        (EXPIRED, ExpiredError, "cannot watch .*: 410 too old"),
        (b'{"type":"ADDED","object":{"metadata":{"name":1}}}', UnreachableError, r"\$\.metadata\.name"),
        (b"<html>", UnreachableError, "not one that a Kubernetes API server gives"),
    ],
)
async def test_a_bad_line_ends_the_watch_with_its_cause(resource, line, error, message):
    async def lines():
        yield line

    with pytest.raises(error, match=message):
        await anext(events(resource, lines()))
