"""The webhook configurations that the chart installs, for a router on loopback."""

import json
from collections.abc import Mapping, Sequence

from shuffler.admin.needs_binder import RIGHT, waits_for_binder
from shuffler.admin.scheduler_objects import Manifest
from shuffler.api import keys

ROUTER = "zz-node-shuffler-router"  # Webhooks are called in the order of their names.
BINDER = "node-shuffler-binder"


def router_configuration(groups: Sequence[str], client_config: Mapping[str, object]) -> Manifest:
    name, routed_from = "object.spec.schedulerName", f"oldObject.metadata.annotations['{keys.ROUTED_FROM}']"
    applied_again = (
        f"{name} != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) && "
        f"'{keys.ROUTED_FROM}' in oldObject.metadata.annotations && {routed_from} == {name}"
    )
    unplaced = f"request.operation == 'CREATE' ? !has(object.spec.nodeName) : ({applied_again})"
    labels = "object.metadata.labels"
    not_exempt = (
        f"request.operation != 'CREATE' || !has({labels}) || "
        f"!('{keys.ROUTE}' in {labels}) || {labels}['{keys.ROUTE}'] != 'false'"
    )
    listed = json.dumps(sorted(set(groups)), separators=(",", ":"))
    conditions = {
        "names-a-group": f"{name} in {listed}",
        "new-or-applied-again": unplaced,
        "not-exempt": not_exempt,
    }
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "scope": "Namespaced"}
    webhook = {
        "name": "groups.route.nodeshuffler.io",
        "admissionReviewVersions": ["v1"],
        "clientConfig": client_config,
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "timeoutSeconds": 2,
        "reinvocationPolicy": "IfNeeded",
        "rules": [{**pods, "operations": ["CREATE", "UPDATE"]}],
        "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": ROUTER},
        "webhooks": [webhook],
    }


def binder_configuration(groups: Mapping[str, str], client_config: Mapping[str, object]) -> dict[str, object]:
    """`groups` has each group's name, by that of its first member."""

    def webhook(prefix: str, failure_policy: str, condition: str) -> dict[str, object]:
        binds = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding", "bindings"]}
        return {
            "name": f"{prefix}.binder.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": failure_policy,
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 5,
            "rules": [{**binds, "scope": "Namespaced", "operations": ["CREATE"]}],
            **({"matchConditions": [{"name": "caller", "expression": condition}]} if groups else {}),
        }

    waits = (
        f"{waits_for_binder(groups)} || '{keys.NEEDS_BINDER}' in object.metadata.?annotations.orValue({{}})"
    )
    members = [webhook("members", "Fail", waits)] if groups else []
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": BINDER},
        "webhooks": [*members, webhook("others", "Ignore", f"!({waits})")],
    }


def binder_right() -> dict[str, object]:
    """What tells a group's admission policy that the binder is installed."""
    rbac = "rbac.authorization.k8s.io"
    common = {"apiVersion": f"{rbac}/v1", "metadata": {"name": BINDER}}
    granted = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": BINDER},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "system:serviceaccounts"}],
    }
    role = {**common, "kind": "ClusterRole", "rules": [RIGHT]}
    binding = {**common, "kind": "ClusterRoleBinding", **granted}
    return {"apiVersion": "v1", "kind": "List", "items": [role, binding]}
