"""The webhook configurations that the chart installs, for a router on loopback."""

import json
import re
from collections.abc import Mapping, Sequence

from shuffler.api import keys
from shuffler.api.routing import DEFAULT_SCHEDULER, MIRROR

ROUTER = "zz-node-shuffler-router"  # Webhooks are called in the order of their names.
BINDER = "node-shuffler-binder"

_NUMBER = "-([2-9]|[1-9][0-9]+)"  # What follows the first member's name in that of another.


def router_configuration(
    groups: Sequence[str], client_config: Mapping[str, object], namespace: str = "node-shuffler"
) -> dict[str, object]:
    """`namespace` is the router's own."""
    name, routed_from = "object.spec.schedulerName", f"oldObject.metadata.annotations['{keys.ROUTED_FROM}']"
    applied_again = (
        f"{name} != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) && "
        f"'{keys.ROUTED_FROM}' in oldObject.metadata.annotations && {routed_from} == {name}"
    )
    unplaced = f"request.operation == 'CREATE' ? !has(object.spec.nodeName) : ({applied_again})"

    def webhook(prefix: str, names: list[str], exemptions: Mapping[str, str]) -> dict[str, object]:
        listed = json.dumps(names, separators=(",", ":"))
        conditions = {"names-a-group": f"{name} in {listed}", "new-or-applied-again": unplaced, **exemptions}
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "scope": "Namespaced"}
        return {
            "name": f"{prefix}.route.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "rules": [{**pods, "operations": ["CREATE", "UPDATE"]}],
            "objectSelector": _all_but(keys.ROUTE, "false"),
            "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
        }

    named = sorted(set(groups) - {DEFAULT_SCHEDULER})
    webhooks = [webhook("groups", named, {})] if named else []
    if DEFAULT_SCHEDULER in groups:
        exemptions = {
            "not-of-a-daemon-set": "!has(object.metadata.ownerReferences) || "
            "!object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')",
            "not-a-mirror": "!has(object.metadata.annotations) || "
            f"!('{MIRROR}' in object.metadata.annotations)",
        }
        elsewhere = _all_but("kubernetes.io/metadata.name", *dict.fromkeys(["kube-system", namespace]))
        webhooks.append(
            webhook(DEFAULT_SCHEDULER, [DEFAULT_SCHEDULER], exemptions) | {"namespaceSelector": elsewhere}
        )
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": ROUTER},
        "webhooks": webhooks,
    }


def _all_but(key: str, *values: str) -> dict[str, object]:
    return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": list(values)}]}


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
        f"{_waits_for_binder(groups)} || '{keys.NEEDS_BINDER}' in object.metadata.?annotations.orValue({{}})"
    )
    members = [webhook("members", "Fail", waits)] if groups else []
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": BINDER},
        "webhooks": [*members, webhook("others", "Ignore", f"!({waits})")],
    }


def _waits_for_binder(groups: Mapping[str, str]) -> str:
    """All members but the first, which gets the group's pods while the router is away.

    Those of the group default-scheduler go to the cluster's own scheduler, so its first member waits too.
    """

    def is_account(names: Sequence[str]) -> str:
        pattern = "|".join(names).replace(".", "[.]")
        return (
            f"request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-({pattern})$')"
        )

    free = [first for first in sorted(groups) if groups[first] != DEFAULT_SCHEDULER]
    waits = is_account([first + (_NUMBER if first in free else f"({_NUMBER})?") for first in sorted(groups)])
    lookalikes = [first for first in free if re.search(f"{_NUMBER}$", first)]  # As gpu-8 is, beside gpu.
    return f"{waits} && !{is_account(lookalikes)}" if lookalikes else waits
