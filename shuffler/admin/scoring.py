"""What a group loses by the weights in the user's configuration.

None of it is refused or overridden. The binder keeps every bind right, and another weight would change what
pods' own preferences are worth.
"""

from collections.abc import Iterator, Mapping
from typing import Any

_DEFAULT_WEIGHTS = {"NodeAffinity": 2, "NodeResourcesFit": 1, "TaintToleration": 3}


def remarks_on_weights(profile: Mapping[str, Any]) -> Iterator[str]:
    affinity, fit, taints = (_weight(profile, plugin) for plugin in _DEFAULT_WEIGHTS)
    if affinity < max(1, fit):
        yield (
            "The score of NodeAffinity is disabled or weighs less than that of NodeResourcesFit. "
            "So members will choose the same nodes, and more binds will be refused and tried again."
        )
    if taints <= affinity:
        yield (
            "The score of TaintToleration is disabled or weighs no more than that of NodeAffinity. "
            "So a pod may keep choosing a node that is held for another pod, and wait until the hold ends."
        )


def _weight(profile: Mapping[str, Any], plugin: str) -> int:
    """0 if its score is disabled. A plugin that is listed without a weight has 1, and not its default."""
    weight = _DEFAULT_WEIGHTS[plugin]
    for point in ("multiPoint", "score"):
        listed = profile.get("plugins", {}).get(point, {})
        if any(each["name"] in (plugin, "*") for each in listed.get("disabled", ())):
            weight = 0
        for each in listed.get("enabled", ()):
            if each["name"] == plugin:
                weight = each.get("weight") or 1
    return weight
