"""An extender that manages a resource. No node lists it, so only the extender knows where it is."""

import contextlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from comparison.bodies import Body, node_name

RESOURCE = "example.com/fpga"
NODE_WITH_RESOURCE = node_name(7)


class _Filter(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["NodeNames"]
        failed = {name: f"no {RESOURCE}" for name in asked if name != NODE_WITH_RESOURCE}
        self.send_response_only(200)
        self.end_headers()
        reply = {"NodeNames": [name for name in asked if name not in failed], "FailedNodes": failed}
        self.wfile.write(json.dumps(reply).encode())


@contextlib.contextmanager
def extender() -> Iterator[Body]:
    """Yields a KubeSchedulerConfiguration that calls it, for the pods that request the resource."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Filter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "urlPrefix": f"http://127.0.0.1:{server.server_port}",
            "filterVerb": "filter",
            "nodeCacheCapable": True,
            "managedResources": [{"name": RESOURCE, "ignoredByScheduler": True}],
        }
        try:
            yield {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "extenders": [settings],
            }
        finally:
            server.shutdown()
