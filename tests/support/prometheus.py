"""A real Prometheus that scrapes controllers."""

import json
import re
from contextlib import contextmanager

import requests

from shuffler.sandbox.process import Process, free_port
from tests.support.debian import debian_program


def metric_names(expression):
    return set(re.findall(r"\b(?:shuffler|workqueue|rest_client|leader_election|process)_\w+", expression))


@contextmanager
def prometheus(directory, *controllers):
    """Gives a function that evaluates a query, and returns nothing while the server is starting."""
    scrape = {"job_name": "node-shuffler", "static_configs": [{"targets": [c.address for c in controllers]}]}
    config = directory / "prometheus.yaml"
    config.write_text(json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]}))
    address = f"127.0.0.1:{free_port()}"
    command = [
        debian_program("prometheus", "prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={directory / 'tsdb'}",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        try:
            response = session.get(f"http://{address}/api/v1/query", params={"query": expression}, timeout=30)
        except requests.ConnectionError:
            return []
        assert response.status_code != 400, response.text
        return response.json()["data"]["result"] if response.ok else []

    process = Process(command, directory / "prometheus.log")
    try:
        with requests.Session() as session:
            session.trust_env = False
            yield query
    finally:
        process.kill()
