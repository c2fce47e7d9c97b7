"""The `addedAffinity` that holds a kube-scheduler to its partition, or a member to its group."""

import copy
from typing import Any

from shuffler.api import keys

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_Object = dict[str, Any]


def with_partition(affinity: _Object, partition: str, group: str | None) -> _Object:
    """The user's own rules hold as well. Those that we added to an earlier file are replaced.

    A member may use its own nodes even before they have the group's label. Terms are alternatives, so each
    of the user's is joined with each label.
    """
    own = _has(keys.LABEL, partition)
    labels = [_has(keys.GROUP, group), own] if group else [own]
    theirs: list[_Object] = []
    for term in map(_without_ours, affinity.get(REQUIRED, {}).get("nodeSelectorTerms") or [{}]):
        if term not in theirs:
            theirs.append(term)
    terms = [
        copy.deepcopy(term | {"matchExpressions": [*term["matchExpressions"], label]})
        for term in theirs
        for label in labels
    ]
    preferred = [each for each in affinity.get(PREFERRED, ()) if not _is_our_preference(each)]
    if group:
        # Scores are scaled to the best node's. So alone this is worth all of the plugin's points, and beside
        # a pod's own preferences next to none.
        preferred.append({"weight": 1, "preference": {"matchExpressions": [own]}})
    return {REQUIRED: {"nodeSelectorTerms": terms}} | ({PREFERRED: preferred} if preferred else {})


def _has(label: str, value: str) -> _Object:
    return {"key": label, "operator": "In", "values": [value]}


def _is_ours(expression: _Object) -> bool:
    key = expression.get("key")
    return key == keys.LABEL or (key == keys.GROUP and expression.get("operator") == "In")


def _without_ours(term: _Object) -> _Object:
    theirs = [each for each in term.get("matchExpressions", ()) if not _is_ours(each)]
    return term | {"matchExpressions": theirs}


def _is_our_preference(entry: _Object) -> bool:
    expressions = entry.get("preference", {}).get("matchExpressions", ())
    return [each.get("key") for each in expressions] == [keys.LABEL]
