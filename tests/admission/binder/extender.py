"""Real kube-schedulers whose extender is a function of the test.

A scheduler calls it after its own filters and before its bind. So it learns the verdict, and can hold it.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 120


@contextmanager
def extender(choose):
    """Yields a KubeSchedulerConfiguration. `choose(pod, nodes)` returns the nodes that pass, all by name."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            chosen = choose(request["Pod"]["metadata"]["name"], request["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"NodeNames": chosen}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        call = {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        try:
            yield {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "percentageOfNodesToScore": 100,
                "parallelism": 1,
                "extenders": [call | {"httpTimeout": f"{PATIENCE}s"}],
            }
        finally:
            server.shutdown()


@contextmanager
def binding_extender(cluster, before=lambda pod: None):
    """It binds in a scheduler's place, by the older resource. Gives its entry, and each bind's status."""
    made = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            before(asked["PodName"])
            binding = {"metadata": {"name": asked["PodName"]}, "target": {"name": asked["Node"]}}
            response = cluster.request("POST", "/api/v1/namespaces/default/bindings", json=binding)
            made.append(response.status_code)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"Error": "" if response.ok else response.text}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield {"urlPrefix": f"http://127.0.0.1:{server.server_port}", "bindVerb": "bind"}, made
        server.shutdown()
