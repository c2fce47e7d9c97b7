"""The shared control plane in the tests' words: add nodes and schedulers, and read back who owns what."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

import yaml

from shuffler.sandbox.control_plane import CRDS
from testbed.nodes import node_body
from tests.support.api import (
    CNRS,
    DEFINITIONS,
    NMNODES,
    NODES,
    OWNER,
    PARTITIONS,
    SCHEDULERS,
    Api,
    leases,
    owner_of,
)
from tests.support.heartbeat import Heartbeat
from tests.support.recorder import Recorder
from tests.support.storage import Snapshot
from tests.support.waiting import eventually

__all__ = ["CNRS", "NMNODES", "NODES", "OWNER", "SCHEDULERS", "Cluster", "definition", "leases"]


def _collection(crd):
    spec = crd["spec"]
    return f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"


_FILES = [yaml.safe_load(path.read_text()) for path in sorted(CRDS.rglob("*.yaml"))]
_DEFINITIONS = {_collection(crd): crd for crd in _FILES}
_FRESH = WeakKeyDictionary()  # Each control plane's storage, before its first test.


def definition(collection):
    """A copy of our CRD for that collection, to change and pass to `Cluster.install_crd`."""
    return json.loads(json.dumps(_DEFINITIONS[collection]))


class Cluster(Api):
    def __init__(self, control_plane):
        super().__init__(control_plane)
        self.kubeconfig = control_plane.kubeconfig
        self.kubectl = control_plane.kubectl
        self._background = []
        self._numbered = Counter()

    def add_node(self, name, *, owner=None, annotations=None, **options):
        """`options` are those of `node_body`: labels and full_size."""
        annotations = {**(annotations or {}), **({} if owner is None else {OWNER: owner})}
        return self.create(NODES, node_body(name, annotations=annotations, **options))

    def add_nodes(self, count, *, prefix="node", **options):
        """Creates node-0000 and so on, going on from the last call. Returns the names."""
        first = self._numbered[prefix]
        self._numbered[prefix] += count
        names = [f"{prefix}-{number:04}" for number in range(first, first + count)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: self.add_node(name, **options), names))
        return names

    def delete_nodes(self, *names):
        for name in names:
            self.delete(f"{NODES}/{name}")

    def add_nm_node(self, name, *, owner=None, **fields):
        return self._add_custom(NMNODES, name, owner, fields)

    def add_cnr(self, name, *, owner=None, **fields):
        return self._add_custom(CNRS, name, owner, fields)

    def set_owner(self, name, owner, collection=NODES):
        """None removes the annotation."""
        return self.patch(f"{collection}/{name}", {"metadata": {"annotations": {OWNER: owner}}})

    def add_scheduler(self, name, **spec):
        """With no `spec`, a bare Scheduler, which counts as always beating."""
        return self._add_custom(SCHEDULERS, name, None, {"spec": spec} if spec else {})

    def add_schedulers(self, *names):
        for name in names:
            self.add_scheduler(name)

    def add_beating_scheduler(self, name, *, by_lease=False, **timing):
        """Returns its running Heartbeat. The Lease, if any, is default/`name`."""
        if not by_lease:
            self.add_scheduler(name)
            return self.heartbeat(name, **timing)
        self.create(leases(), {"metadata": {"name": name}, "spec": {"holderIdentity": name}})
        heartbeat = self.heartbeat(name, lease=("default", name), **timing)
        self.add_scheduler(name, lease={"namespace": "default", "name": name})
        return heartbeat

    def delete_scheduler(self, name):
        self.delete(f"{SCHEDULERS}/{name}")

    def heartbeat(self, name, **options):
        """Starts a Heartbeat for a Scheduler, or a Lease, that exists."""
        heartbeat = Heartbeat(self, name, **options)
        self._background.append(heartbeat)
        heartbeat.resume()
        return heartbeat

    def owners(self, collection=NODES):
        """Each object's owner, or None, by name."""
        return {name: owner_of(metadata) for name, metadata in self.metadata(collection).items()}

    def sizes(self, collection=NODES):
        """How many objects each owner has. Those with none count under None."""
        return dict(Counter(self.owners(collection).values()))

    def balanced(self, name):
        """That NodePartition's condition. Empty while there is none."""
        response = self.request("GET", f"{PARTITIONS}/{name}")
        return response.json().get("status", {}).get("conditions", [{}])[0] if response.ok else {}

    def resource_versions(self, collection=NODES):
        return {name: metadata["resourceVersion"] for name, metadata in self.metadata(collection).items()}

    def record(self, collection=NODES):
        recorder = Recorder(self, collection)
        self._background.append(recorder)
        return recorder

    def install_crd(self, crd):
        """Takes a collection, for our own CRD, or a whole CRD. An existing one is deleted first."""
        crd = definition(crd) if isinstance(crd, str) else crd
        self.remove_crd(_collection(crd))
        self.create(DEFINITIONS, crd)
        eventually(lambda: self.request("GET", _collection(crd)).ok)

    def install_scheduler_spec(self, schema):
        """The Scheduler CRD with another schema for `spec`, and without the rules that refer to ours."""
        crd = definition(SCHEDULERS)
        root = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        root["properties"]["spec"] = schema
        del root["x-kubernetes-validations"]
        self.install_crd(crd)

    def remove_crd(self, collection):
        _, _, group, _, plural = collection.split("/")
        path = f"{DEFINITIONS}/{plural}.{group}"
        if self.request("GET", path).ok:
            self._empty(collection)
            self.delete(path)
        for gone in (path, collection):
            eventually(lambda gone=gone: self.request("GET", gone).status_code == 404)

    def reset(self):
        """Undoes all that tests have done: the server runs, and has our CRDs and its own objects alone."""
        plane = self.control_plane
        plane.start_apiserver()
        if plane in _FRESH:
            _FRESH[plane].restore()
        installed = {_collection(crd): crd["spec"]["versions"] for crd in self.get(DEFINITIONS)["items"]}
        for collection, crd in _DEFINITIONS.items():
            if installed.get(collection) != crd["spec"]["versions"]:
                self.install_crd(collection)
        if plane not in _FRESH:
            for name in ("kube-system", "kube-public", "kube-node-lease"):
                eventually(lambda name=name: self.request("GET", f"/api/v1/namespaces/{name}").ok)
            _FRESH[plane] = Snapshot(plane)

    def close(self):
        for task in self._background:
            task.stop()
        self.session.close()

    def _add_custom(self, collection, name, owner, fields):
        metadata = {"name": name, "annotations": {} if owner is None else {OWNER: owner}}
        kind = _DEFINITIONS[collection]["spec"]["names"]["kind"]
        api_version = "/".join(collection.split("/")[2:4])
        return self.create(
            collection, {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        )

    def _empty(self, collection):
        def is_empty():
            stored = self.metadata(collection)
            for name, metadata in stored.items():
                if metadata.get("finalizers"):
                    self.patch(f"{collection}/{name}", {"metadata": {"finalizers": None}})
            if stored:
                self.delete(collection)
            return not stored

        eventually(is_empty, interval=0.01)
