"""Puts etcd back as it was, so that no test finds what another has left.

It goes behind the API server, whose caches follow. So it needs no list of kinds, and no finalizer, webhook,
grace period or missing controller manager can keep an object.
"""

import re
from base64 import b64decode, b64encode

import requests

# What the API server keeps up to date about itself.
_ITS_OWN = re.compile(
    rb"/registry/(apiregistration\.k8s\.io/|leases/kube-system/apiserver-|(master|peerserver)leases/)"
)
# The server has acted on what a changed definition said, so `Cluster.reset` installs that anew.
_DEFINITIONS = b"/registry/apiextensions.k8s.io/"
_EVERYTHING = {"key": b64encode(b"/registry/").decode(), "range_end": b64encode(b"/registry0").decode()}
_MOST_OPERATIONS = 128  # In one of etcd's transactions.


class Snapshot:
    """Keys and values stay in base64, as etcd's JSON has them."""

    def __init__(self, control_plane):
        self._url = control_plane.etcd_url
        reply = self._post("range", _EVERYTHING)
        self._values = {each["key"]: each["value"] for each in reply["kvs"]}
        self._revision = int(reply["header"]["revision"])

    def restore(self):
        stored = self._post("range", _EVERYTHING | {"keys_only": True})["kvs"]
        revisions = {each["key"]: int(each["mod_revision"]) for each in stored}
        operations = [
            {"request_put": {"key": key, "value": self._values[key]}}
            if key in self._values
            else {"request_delete_range": {"key": key}}
            for key in sorted(revisions | self._values)
            if self._has_changed(key, revisions.get(key))
        ]
        for first in range(0, len(operations), _MOST_OPERATIONS):
            self._post("txn", {"success": operations[first : first + _MOST_OPERATIONS]})
        # A list waits for the cache to reach the last revision, which must not be one that is half applied.
        self._revision = int(
            self._post("put", {"key": b64encode(b"/restored").decode()})["header"]["revision"]
        )

    def _has_changed(self, key, revision):
        name = b64decode(key)
        if _ITS_OWN.match(name) or (name.startswith(_DEFINITIONS) and key in self._values):
            return False
        return revision is None or revision > self._revision or key not in self._values

    def _post(self, verb, body):
        with requests.Session() as session:
            session.trust_env = False
            response = session.post(f"{self._url}/v3/kv/{verb}", json=body, timeout=60)
        assert response.ok, response.text
        return response.json()
