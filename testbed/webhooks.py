"""The router's webhook configuration as the chart installs it, for the group default-scheduler too."""

from collections.abc import Mapping, Sequence

from shuffler.admin.scheduler_objects import Manifest
from shuffler.api.pods import DEFAULT_SCHEDULER, MIRROR
from shuffler.sandbox import webhooks

_EXEMPTIONS = {
    "not-of-a-daemon-set": "!has(object.metadata.ownerReferences) || "
    "!object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')",
    "not-a-mirror": f"!has(object.metadata.annotations) || !('{MIRROR}' in object.metadata.annotations)",
}


def router_configuration(
    groups: Sequence[str], client_config: Mapping[str, object], namespace: str = "node-shuffler"
) -> Manifest:
    """`namespace` is the router's own."""
    named = [group for group in groups if group != DEFAULT_SCHEDULER]
    configuration = webhooks.router_configuration(named, client_config)
    if not named:
        configuration["webhooks"].clear()
    if DEFAULT_SCHEDULER in groups:
        (webhook,) = webhooks.router_configuration([DEFAULT_SCHEDULER], client_config)["webhooks"]
        spared = list(dict.fromkeys(["kube-system", namespace]))
        elsewhere = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": spared}
        webhook["name"] = f"{DEFAULT_SCHEDULER}.route.nodeshuffler.io"
        webhook["namespaceSelector"] = {"matchExpressions": [elsewhere]}
        webhook["matchConditions"] += (
            {"name": key, "expression": value} for key, value in _EXEMPTIONS.items()
        )
        configuration["webhooks"].append(webhook)
    return configuration
