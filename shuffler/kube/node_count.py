"""How many Nodes a cluster has, from a list of one."""

from contextlib import suppress
from http import HTTPStatus

import msgspec

from shuffler.kube.client import Client
from shuffler.kube.decoding import decode
from shuffler.kube.resources import NODES
from shuffler.kube.transport import Request, Transport


class _FirstPage(msgspec.Struct):
    class Metadata(msgspec.Struct, rename="camel"):
        remaining_item_count: int

    metadata: Metadata


async def count_nodes(transport: Transport, timeout: float) -> int:
    response = await transport.send(Request("GET", NODES.path(), timeout, {"limit": "1"}))
    if response.status == HTTPStatus.OK:
        with suppress(msgspec.DecodeError):
            return 1 + decode(msgspec.json.Decoder(_FirstPage), response.body).metadata.remaining_item_count
    # There is no second node, or the server does not count. If it refuses, this says why.
    return len((await Client(transport, timeout).list(NODES)).items)
