"""Beats for a Scheduler in the background, as a running scheduler would."""

import contextlib
import threading
from datetime import UTC, datetime, timedelta

import requests

from tests.support.api import SCHEDULERS, leases


class Heartbeat:
    """Writes `status.lastUpdateTime`, or the `renewTime` of `lease`, a (namespace, name) pair.

    `offset` is how many seconds its clock is ahead. It outlasts an absent API server or Scheduler.
    """

    def __init__(self, api, name, *, lease=None, offset=0.0, interval=0.25):
        self._api = api
        self._name = name
        self._lease = lease
        self._offset = timedelta(seconds=offset)
        self._interval = interval
        self._stopped = threading.Event()
        self._thread = None

    def beat(self):
        now = (datetime.now(UTC) + self._offset).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if self._lease:
            namespace, name = self._lease
            self._api.patch(f"{leases(namespace)}/{name}", {"spec": {"renewTime": now}})
        else:
            self._api.patch(f"{SCHEDULERS}/{self._name}/status", {"status": {"lastUpdateTime": now}})

    def resume(self):
        """The first beat has landed when this returns."""
        self.stop()
        self.beat()
        self._stopped.clear()
        self._thread = threading.Thread(target=self._run, name=f"heartbeat-{self._name}", daemon=True)
        self._thread.start()

    def stop(self):
        """No beat is sent after this returns."""
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _run(self):
        while not self._stopped.wait(self._interval):
            with contextlib.suppress(requests.RequestException, AssertionError):
                self.beat()
