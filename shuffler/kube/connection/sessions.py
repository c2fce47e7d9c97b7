"""Keep-alive connections that can be given up all at once, without cutting the requests in flight.

A load balancer that silently dropped one connection has usually dropped the idle ones too. Finding that out
would take one timeout each.
"""

from collections import Counter

import aiohttp


class Sessions:
    def __init__(self) -> None:
        self._current: aiohttp.ClientSession | None = None
        self._borrowers: Counter[aiohttp.ClientSession] = Counter()  # Has a key for every open session.

    def borrow(self) -> aiohttp.ClientSession:
        if self._current is None:
            self._current = aiohttp.ClientSession(
                # No limit, or watches and hung writes could keep the Lease waiting. Callers bound their own
                # concurrency. No DNS cache, so that a new connection follows a server that has moved.
                connector=aiohttp.TCPConnector(limit=0, use_dns_cache=False),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        self._borrowers[self._current] += 1
        return self._current

    def distrust(self) -> None:
        """Later requests use none of the connections that are open now."""
        self._current = None

    async def give_back(self, session: aiohttp.ClientSession) -> None:
        if session in self._borrowers:
            self._borrowers[session] -= 1
        for old in [old for old, count in self._borrowers.items() if not count and old is not self._current]:
            await self._close(old)

    async def close(self) -> None:
        self._current = None
        for session in list(self._borrowers):
            await self._close(session)

    async def _close(self, session: aiohttp.ClientSession) -> None:
        del self._borrowers[session]
        await session.close()
