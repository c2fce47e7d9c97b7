"""Whether a node is in service, from what is stored on it."""

from collections.abc import Collection
from typing import Any

from shuffler.api import keys

LOAN = "nodeshuffler.io/loan"


def obstacle(node: Any, members: Collection[str], group: str | None) -> str | None:
    """`group` is the label that it should have. Only a release without that label may have lent the node."""
    labels, annotations = node["metadata"]["labels"], node["metadata"].get("annotations", {})
    owner = annotations.get(keys.OWNER)
    found = {
        f"belongs to {owner}": owner not in members,
        "is in a handoff": keys.HANDOFF in annotations,
        "lacks its owner's label": labels.get(keys.LABEL) != owner,
        f"has the group label {labels.get(keys.GROUP)}": labels.get(keys.GROUP) != group,
        "is still on loan": group is not None and LOAN in annotations,
        "is tainted": bool(node["spec"].get("taints")),
    }
    return next((text for text, applies in found.items() if applies), None)
