"""Which members must wait for the binder, and the policy that stops them where none is installed.

The policy asks for a right that is granted only beside the binder's webhooks. It cannot take those as its
parameter, since a missing parameter refuses a request before anyone has looked at who sent it.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from shuffler.admin.scheduler_objects import Manifest, SchedulerObjects
from shuffler.api.pods import DEFAULT_SCHEDULER

RIGHT = {"apiGroups": ["nodeshuffler.io"], "resources": ["binder"], "verbs": ["use"]}

_NUMBER = "-([2-9]|[1-9][0-9]+)"  # What follows the first member's name in that of another.


def waits_for_binder(groups: Mapping[str, str]) -> str:
    """CEL: whether the caller is such a member. `groups` has each group's name, by its first member's.

    All members wait but the first, which gets the group's pods while the router is away. Those of the group
    default-scheduler go to the cluster's own scheduler, so its first member waits too.
    """
    free = [first for first in sorted(groups) if groups[first] != DEFAULT_SCHEDULER]
    waits = _is_account(first + (_NUMBER if first in free else f"({_NUMBER})?") for first in sorted(groups))
    lookalikes = [first for first in free if re.search(f"{_NUMBER}$", first)]  # As gpu-8 is, beside gpu.
    return f"{waits} && !{_is_account(lookalikes)}" if lookalikes else waits


def policy_objects(first: SchedulerObjects, group: str, others: Collection[str]) -> list[Manifest]:
    """`others` are the names of schedulers outside the group."""
    conditions = {"waits-for-the-binder": waits_for_binder({first.name: group})}
    if lookalikes := sorted(name for name in others if re.fullmatch(re.escape(first.name) + _NUMBER, name)):
        conditions["not-another-scheduler"] = f"!{_is_account(lookalikes)}"
    binds = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding", "bindings"]}
    validation = {
        "expression": "authorizer.group('nodeshuffler.io').resource('binder').check('use').allowed()",
        "message": f"no binder is installed, and without one the members of the group {group} could "
        "overcommit a node. Install the node shuffler's router, which runs the binder: set the chart's "
        "router.enabled=true, or add manifests/components/router",
    }
    return first.admission_policy(
        {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [{**binds, "operations": ["CREATE"]}]},
            "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
            "validations": [validation],
        }
    )


def _is_account(patterns: Iterable[str]) -> str:
    pattern = "|".join(patterns).replace(".", "[.]")
    return f"request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-({pattern})$')"
