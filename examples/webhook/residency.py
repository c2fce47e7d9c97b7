"""A filter webhook that keeps the scheduler `analytics` in one zone. Its argument is the port."""

import asyncio
import sys

from aiohttp import web


async def may_own(request: web.Request) -> web.Response:
    try:
        question = await request.json()
        scheduler = question["cluster"]["metadata"]["name"]
        zone = question["schedulingUnit"].get("labels", {}).get("topology.kubernetes.io/zone")
    except (ValueError, LookupError, TypeError, AttributeError):
        return web.json_response({"error": "expected a schedulingUnit and a cluster"}, status=400)
    return web.json_response({"selected": scheduler != "analytics" or zone == "zone-a"})


async def serve(port: int) -> None:
    app = web.Application()
    app.router.add_post("/filter", may_own)
    runner = web.AppRunner(app, keepalive_timeout=20)  # Also the longest wait for a request's headers.
    await runner.setup()

    def accept() -> web.RequestHandler:
        """Closes the oldest connections, so that idle ones cannot use up the process's files."""
        assert runner.server
        for old in runner.server.connections[:-128]:
            if old.transport:
                old.transport.abort()
        return runner.server()

    server = await asyncio.get_running_loop().create_server(accept, "127.0.0.1", port)
    print(f"Running on http://127.0.0.1:{port}")
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
