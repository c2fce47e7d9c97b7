"""The real `shuffler run` in a process of its own, seen only as an operator sees it."""

import os
import sys

import requests
from prometheus_client.parser import text_string_to_metric_families

from shuffler.sandbox.process import free_port
from tests.support.forked import Forked
from tests.support.waiting import eventually

# Short enough for a quick test, and long enough that a busy machine does not cost the leader its Lease.
TIMINGS = {
    "SHUFFLER_SETTLE": "500ms",
    "SHUFFLER_LEADER_ELECT_LEASE_DURATION": "6s",
    "SHUFFLER_LEADER_ELECT_RENEW_DEADLINE": "4s",
    "SHUFFLER_LEADER_ELECT_RETRY_PERIOD": "500ms",
}


class Controller(Forked):
    """Has all of Process too: terminate(), kill(), signal(), wait() and returncode. Flags beat TIMINGS."""

    def __init__(self, *flags, kubeconfig, log, env=None, program=("-P", "-m", "shuffler")):
        self.address = f"127.0.0.1:{free_port()}"
        command = [sys.executable, *program, "run", f"--metrics-address={self.address}"]
        if kubeconfig:
            command.append(f"--kubeconfig={kubeconfig}")
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("SHUFFLER_", "KUBE"))
        }
        # KUBECONFIG keeps a controller that was given no kubeconfig away from the developer's cluster.
        # It needs no public authority, and reading them all is a tenth of its start-up.
        env = {**inherited, "KUBECONFIG": os.devnull, "SSL_CERT_FILE": os.devnull, **TIMINGS, **(env or {})}
        super().__init__([*command, *map(str, flags)], log, env)

    def logs(self):
        return self.output()

    def get(self, path):
        """The response, or None while nothing listens."""
        with requests.Session() as session:
            session.trust_env = False
            try:
                return session.get(f"http://{self.address}{path}", timeout=30)
            except requests.ConnectionError:
                return None

    def ready(self):
        response = self.get("/readyz")
        return response is not None and response.status_code == 200

    def wait_until_ready(self):
        eventually(lambda: self.returncode is not None or self.ready())
        assert self.returncode is None, f"the controller exited: {self.last_line()}"
        return self

    def metrics(self):
        """Every sample, each with `name`, `labels` and `value`."""
        response = self.get("/metrics")
        assert response is not None, "the controller does not listen"
        assert response.ok, response.text
        return [
            sample for family in text_string_to_metric_families(response.text) for sample in family.samples
        ]

    def metric(self, name, /, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [s.value for s in self.metrics() if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None

    def metric_by(self, name, label):
        """The sum of a metric's series for each value of one label."""
        sums = {}
        for sample in self.metrics():
            if sample.name == name:
                sums[sample.labels[label]] = sums.get(sample.labels[label], 0) + sample.value
        return sums

    def is_leader(self):
        return self.metric("leader_election_master_status") == 1
