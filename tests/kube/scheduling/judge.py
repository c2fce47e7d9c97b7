"""The real kube-scheduler, made to tell every node that a pod fits, and to bind and evict nothing.

Its extender is shown the nodes that have passed all filters, and then those where preemption would help.
It notes them and refuses them all.
"""

import json
import threading
from collections import defaultdict
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shuffler.sandbox import Process
from shuffler.sandbox.process import go_runtime


class Judge:
    """A context manager. Its verdicts on a pod are complete once it has marked the pod."""

    def __init__(self, plane, scheduler_name, directory):
        self._plane, self._scheduler_name, self._directory = plane, scheduler_name, directory
        self.fitting, self.by_preemption = defaultdict(set), defaultdict(set)  # Nodes, by pod.

    def __enter__(self):
        with ExitStack() as stack:
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Extender))
            server.judge = self
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            file = self._directory / "config.json"
            file.write_text(json.dumps(self._configuration(server.server_port)))
            program = self._plane.binaries.kube_apiserver.with_name("kube-scheduler")
            command = [program, f"--config={file}", "--secure-port=0"]
            self.process = Process(command, self._directory / "kube-scheduler.log", env=go_runtime())
            stack.callback(self.process.kill)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _configuration(self, port):
        extender = {"urlPrefix": f"http://127.0.0.1:{port}", "nodeCacheCapable": True, "httpTimeout": "60s"}
        return {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self._plane.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": 100,
            "parallelism": 1,
            "profiles": [{"schedulerName": self._scheduler_name}],
            "extenders": [{**extender, "filterVerb": "filter", "preemptVerb": "preempt"}],
        }


class _Extender(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pod, judge = request["Pod"]["metadata"]["name"], self.server.judge
        if self.path == "/filter":
            judge.fitting[pod] = set(request["NodeNames"])
            reply = {
                "NodeNames": [],
                "FailedAndUnresolvableNodes": dict.fromkeys(request["NodeNames"], "noted"),
            }
        else:
            judge.by_preemption[pod] = set(request["NodeNameToMetaVictims"])
            reply = {"NodeNameToMetaVictims": {}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
