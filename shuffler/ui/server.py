"""Serves the page. It has no login, so it answers only to names that mean this machine, and only to GET."""

import asyncio
import ipaddress
from collections.abc import Awaitable, Callable
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from shuffler.errors import InputError
from shuffler.inspection.what_if import WhatIf
from shuffler.node_shuffler import NodeShuffler
from shuffler.runtime.timing import now
from shuffler.ui.views import Views
from shuffler.units import Address

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_MOST_WAITING = 16
_LONGEST_REQUEST = 60.0
_LONGEST_REST = 2.0
_MOST_CHANGES = 100


class _Turns:
    """One request at a time and a rest after each, so that they leave the controller most of its time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._rested_at = 0.0

    def handler(self, view: Callable[[web.Request], Awaitable[object]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if self._waiting >= _MOST_WAITING:
                return _json({"error": "too many requests are waiting; try again"}, 429)
            self._waiting += 1
            try:
                async with asyncio.timeout(_LONGEST_REQUEST), self._turn:
                    await asyncio.sleep(max(self._rested_at - now(), 0))
                    started = now()
                    try:
                        return _json(await view(request))
                    finally:
                        self._rested_at = now() + min(3 * (now() - started) + 0.01, _LONGEST_REST)
            except InputError as error:
                return _json({"error": str(error)}, 400)
            except TimeoutError:
                return _json({"error": f"no answer within {_LONGEST_REQUEST:g} s"}, 503)
            finally:
                self._waiting -= 1

        return handle


def ui_app(shuffler: NodeShuffler, address: Address) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request.headers.get("Host", ""), address):
            return _json({"error": "this page is served only under localhost or an IP address"}, 403)
        if request.path.startswith("/api/") and request.headers.get("Sec-Fetch-Site") in (
            "cross-site",
            "same-site",
        ):
            return _json({"error": "other sites may not use this API"}, 403)
        return await handler(request)

    async def harden(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    views, quick, slow = Views(shuffler), _Turns(), _Turns()  # Slow ones may call plugins.
    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(harden)
    app.add_routes(
        [
            web.get("/api/overview", quick.handler(lambda _: views.overview())),
            web.get(
                "/api/cell",
                quick.handler(lambda r: views.cell(r.query.get("pool", ""), r.query.get("owner"))),
            ),
            web.get("/api/search", quick.handler(lambda r: views.search(r.query.get("q", "")))),
            web.get("/api/decision", quick.handler(lambda r: views.decision(r.query.get("number", "")))),
            web.get("/api/node", slow.handler(lambda r: views.node(r.query.get("name", "")))),
            web.get("/api/plan", slow.handler(lambda r: views.what_if(_what_if(r)))),
        ]
    )
    for file in files(__package__).joinpath("static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            app.router.add_get("/" + file.name.removesuffix("index.html"), _constant(file.read_bytes(), kind))
    return app


def _is_ours(header: str, address: Address) -> bool:
    """A name that an outsider controls could be pointed at this machine. An IP address cannot."""
    host = (header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]).lower()
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return bool(host) and host in ("localhost", address.host.lower())
    return True


def _what_if(request: web.Request) -> WhatIf:
    if len(request.query) > _MOST_CHANGES:
        raise InputError(f"a what-if may have at most {_MOST_CHANGES} changes")
    return WhatIf(*(request.query.getall(key, []) for key in ("add", "remove", "weight")))


def _constant(body: bytes, kind: str) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return handle


def _json(document: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), status=status, content_type="application/json")
