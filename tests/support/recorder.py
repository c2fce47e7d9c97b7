"""Counts the writes to a kind through a watch, so that no count rests on the controller's word."""

import json
import threading
from collections import Counter
from typing import NamedTuple

import requests

from tests.support.api import owner_of
from tests.support.waiting import eventually

_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Write(NamedTuple):
    name: str
    old_owner: str | None
    new_owner: str | None


class Recorder:
    """Records every update, by anyone, from its creation on. Creating and deleting are not updates.

    A restarted API server has no history, so updates to one object around a restart may count as one.
    """

    def __init__(self, api, collection):
        self._api = api
        self._collection = collection
        self._writes = []
        self._known = {}
        self._relist()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def writes(self):
        """Every write that the API server had accepted at the time of the call, in order."""
        stored = self._api.metadata(self._collection).values()
        newest = max((int(metadata["resourceVersion"]) for metadata in stored), default=0)
        eventually(lambda: int(self._version) >= newest, interval=0.02)
        return list(self._writes)

    def counts(self):
        """How often each object was written, by name. Those never written are left out."""
        return Counter(write.name for write in self.writes())

    def moves(self):
        """The writes that changed an owner, or set the first."""
        return [write for write in self.writes() if write.old_owner != write.new_owner]

    def clear(self):
        del self._writes[: len(self.writes())]

    def stop(self):
        self._stopped.set()

    def _run(self):
        while not self._stopped.is_set():
            try:
                self._watch()
            except (requests.RequestException, AssertionError):
                self._stopped.wait(0.1)

    def _watch(self):
        params = {"watch": "true", "resourceVersion": self._version, "timeoutSeconds": 5}
        options = {"params": params, "headers": {"Accept": _METADATA}, "stream": True}
        with self._api.request("GET", self._collection, **options) as response:
            response.raise_for_status()
            for event in map(json.loads, filter(None, response.iter_lines(chunk_size=None))):
                if self._stopped.is_set():
                    return
                if event["type"] == "ERROR":
                    self._relist()
                    return
                metadata = event["object"]["metadata"]
                if event["type"] != "DELETED":
                    self._observe(metadata)
                self._version = metadata["resourceVersion"]

    def _relist(self):
        version, stored = self._api.list_metadata(self._collection)
        for metadata in stored:
            self._observe(metadata)
        self._version = version

    def _observe(self, metadata):
        before = self._known.get(metadata["uid"])
        if before and before["resourceVersion"] != metadata["resourceVersion"]:
            self._writes.append(Write(metadata["name"], owner_of(before), owner_of(metadata)))
        self._known[metadata["uid"]] = metadata
