"""A real admission policy on Nodes, for the length of a block."""

import contextlib

from tests.support.cluster import NODES
from tests.support.waiting import eventually

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


@contextlib.contextmanager
def denying(cluster, unless, node, patch):
    """Denies updates unless that CEL expression holds. Waits until this patch of this node is denied."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
    specs = {
        f"{ADMISSION}/validatingadmissionpolicies": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": unless}],
        },
        f"{ADMISSION}/validatingadmissionpolicybindings": {
            "policyName": "deny-some",
            "validationActions": ["Deny"],
        },
    }
    with contextlib.ExitStack() as stack:
        for collection, spec in specs.items():
            cluster.create(collection, {"metadata": {"name": "deny-some"}, "spec": spec})
            stack.callback(cluster.delete, f"{collection}/deny-some")
        eventually(lambda: cluster.try_patch(f"{NODES}/{node}", patch).status_code == 422)
        yield
    eventually(lambda: cluster.try_patch(f"{NODES}/{node}", patch).status_code != 422)
