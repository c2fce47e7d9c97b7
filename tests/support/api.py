"""Raw JSON requests to the API server, as its administrator."""

import json

import requests

NODES = "/api/v1/nodes"
NMNODES = "/apis/node.godel.kubewharf.io/v1alpha1/nmnodes"
CNRS = "/apis/node.katalyst.kubewharf.io/v1alpha1/customnoderesources"
SCHEDULERS = "/apis/scheduling.godel.kubewharf.io/v1alpha1/schedulers"
PARTITIONS = "/apis/nodeshuffler.io/v1alpha1/nodepartitions"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OWNER = "godel.bytedance.com/scheduler-name"

_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def leases(namespace="default"):
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def owner_of(metadata):
    return metadata.get("annotations", {}).get(OWNER)


class Api:
    """`request` returns the response. The other methods return its JSON, and assert that it succeeded."""

    def __init__(self, control_plane):
        self.control_plane = control_plane
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(control_plane.ca_file)
        self.session.headers["Authorization"] = f"Bearer {control_plane.token}"

    def request(self, method, path, **options):
        return self.session.request(method, self.control_plane.url + path, **{"timeout": 60, **options})

    def get(self, path, **params):
        return self._json("GET", path, params=params)

    def create(self, collection, body):
        return self._json("POST", collection, json=body)

    def replace(self, path, body):
        return self._json("PUT", path, json=body)

    def patch(self, path, body):
        return self._json("PATCH", path, data=json.dumps(body), headers=_MERGE_PATCH)

    def try_patch(self, path, body):
        """The response to a dry run."""
        return self.request(
            "PATCH", path, data=json.dumps(body), headers=_MERGE_PATCH, params={"dryRun": "All"}
        )

    def delete(self, path):
        return self._json("DELETE", path)

    def list_metadata(self, collection, **params):
        """The list's resourceVersion, and each object's metadata."""
        reply = self._json("GET", collection, params=params, headers={"Accept": _METADATA_LIST})
        return reply["metadata"]["resourceVersion"], [item["metadata"] for item in reply["items"] or []]

    def metadata(self, collection=NODES):
        """Each object's metadata, by name."""
        return {metadata["name"]: metadata for metadata in self.list_metadata(collection)[1]}

    def _json(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()
