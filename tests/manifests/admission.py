"""Asks what admission makes of a write, and runs a mutating webhook that adds to every one."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.support.cluster import NODES
from tests.support.waiting import eventually

CORDON = {"spec": {"unschedulable": True}}
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def refusal(cluster, token, path, patch):
    """Why the API server would refuse that merge patch. Empty if it would not."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
    response = cluster.request("PATCH", f"{path}?dryRun=All", data=json.dumps(patch), headers=headers)
    return "" if response.ok else response.json()["message"]


@contextlib.contextmanager
def mutating_webhook(cluster, operations):
    """Applies that JSON patch to every update of a node. There must be a node that it changes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
            response["patch"] = base64.b64encode(json.dumps(operations).encode()).decode()
            body = json.dumps(review | {"response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        webhook = {
            "name": "nodes.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(authority.cert_pem.bytes()).decode(),
            },
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            # The API server may call it for a moment after it has gone.
            "failurePolicy": "Ignore",
        }
        cluster.create(_WEBHOOKS, {"metadata": {"name": "nodes"}, "webhooks": [webhook]})
        stack.callback(cluster.delete, f"{_WEBHOOKS}/nodes")
        path = f"{NODES}/{next(iter(cluster.owners()))}"
        eventually(lambda: cluster.patch(f"{path}?dryRun=All", {}) != cluster.get(path))
        yield
