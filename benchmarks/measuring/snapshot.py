"""Gives every run the same nodes, byte for byte, by copying their stored values into its etcd.

That is many times quicker than creating them through the API server.
"""

from dataclasses import dataclass
from typing import Self

import aiohttp
import msgspec

from testbed.api import send

_FIRST_KEY = b"/registry/minions/"  # Where Kubernetes keeps nodes.
_END_KEY = b"/registry/minions0"
_BATCH = 100  # A transaction holds at most 128 operations and 1.5 MiB.


class _Entry(msgspec.Struct):
    key: bytes
    value: bytes


class _Range(msgspec.Struct):
    kvs: list[_Entry] = []
    more: bool = False


@dataclass(frozen=True)
class NodeSnapshot:
    transactions: list[bytes]

    @classmethod
    async def take(cls, etcd_url: str) -> Self:
        transactions = []
        start = _FIRST_KEY
        async with aiohttp.ClientSession(etcd_url) as etcd:
            while True:
                query = msgspec.json.encode({"key": start, "range_end": _END_KEY, "limit": _BATCH})
                page = msgspec.json.decode(await send(etcd, "POST", "/v3/kv/range", query), type=_Range)
                transactions.append(
                    msgspec.json.encode({"success": [{"request_put": kv} for kv in page.kvs]})
                )
                if not page.more:
                    return cls(transactions)
                start = page.kvs[-1].key + b"\0"

    async def restore(self, etcd_url: str) -> None:
        async with aiohttp.ClientSession(etcd_url) as etcd:
            for transaction in self.transactions:
                await send(etcd, "POST", "/v3/kv/txn", transaction)
