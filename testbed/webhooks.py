"""The webhook configurations that the chart installs, for a router on loopback."""

import json
from collections.abc import Mapping, Sequence

from shuffler.admin.needs_binder import waits_for_binder
from shuffler.api import keys
from shuffler.api.pods import DEFAULT_SCHEDULER, MIRROR
from shuffler.sandbox.router import BINDER, ROUTER, eviction_webhook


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
    labels = "object.metadata.labels"
    not_exempt = (
        f"request.operation != 'CREATE' || !has({labels}) || "
        f"!('{keys.ROUTE}' in {labels}) || {labels}['{keys.ROUTE}'] != 'false'"
    )

    def webhook(prefix: str, names: list[str], exemptions: Mapping[str, str]) -> dict[str, object]:
        listed = json.dumps(names, separators=(",", ":"))
        conditions = {"names-a-group": f"{name} in {listed}", "new-or-applied-again": unplaced}
        conditions |= {"not-exempt": not_exempt, **exemptions}
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "scope": "Namespaced"}
        return {
            "name": f"{prefix}.route.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "reinvocationPolicy": "IfNeeded",
            "rules": [{**pods, "operations": ["CREATE", "UPDATE"]}],
            "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
        }

    named = sorted(set(groups) - {DEFAULT_SCHEDULER})
    webhooks = [webhook("groups", named, {})] if named else []
    if DEFAULT_SCHEDULER in groups:
        system = json.dumps([*dict.fromkeys(["kube-system", namespace])], separators=(",", ":"))
        exemptions = {
            "not-of-a-daemon-set": "!has(object.metadata.ownerReferences) || "
            "!object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')",
            "not-a-mirror": "!has(object.metadata.annotations) || "
            f"!('{MIRROR}' in object.metadata.annotations)",
            "not-the-system": f"!(request.namespace in {system})",
        }
        webhooks.append(webhook(DEFAULT_SCHEDULER, [DEFAULT_SCHEDULER], exemptions))
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": ROUTER},
        "webhooks": webhooks,
    }


def binder_configuration(
    groups: Mapping[str, str],
    client_config: Mapping[str, object],
    for_evictions: Mapping[str, object] | None = None,
) -> dict[str, object]:
    """`groups` has each group's name, by that of its first member. With any group, give `for_evictions`."""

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
    callers = (
        ("members", "Fail", waits_for_binder(groups)),
        ("others", "Ignore", f"!({waits_for_binder(groups)})"),
    )
    evictions = [eviction_webhook(for_evictions, *each) for each in callers] if for_evictions else []
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": BINDER},
        "webhooks": [*members, webhook("others", "Ignore", f"!({waits})"), *evictions],
    }
