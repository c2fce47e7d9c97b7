"""A filter webhook that keeps the scheduler `analytics` in one zone. Its argument is the port."""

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


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/filter", may_own)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
