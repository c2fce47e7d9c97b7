"""What the Schedulers say about a bind: which nodes a member may use, and who must wait for a leader."""

from collections.abc import Collection

from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.values import Bind, Node
from shuffler.api import keys
from shuffler.api.groups import first_member_first
from shuffler.api.objects import Scheduler
from shuffler.api.pods import DEFAULT_SCHEDULER

_ACCOUNT = "kube-scheduler-"  # And the member's name, as the chart and `scheduler-config` have it.


class Groups:
    def __init__(self) -> None:
        self.update(())

    def update(self, schedulers: Collection[Scheduler]) -> None:
        self._of_owner = {each.name: each.spec.group for each in schedulers}
        members = [each for each in schedulers if each.spec.group]
        self._of_pods = {name: each.spec.group for each in members for name in each.scheduler_names}
        first = {each.spec.group: each.name for each in reversed(first_member_first(members))}
        first.pop(DEFAULT_SCHEDULER, None)  # The cluster's own scheduler stands in for that group.
        self._guarded = {_ACCOUNT + each.name for each in members if each.name not in first.values()}

    def needs_leader(self, bind: Bind) -> bool:
        """As the webhooks' failure policies say: only one member of a group may bind without a leader."""
        is_account = bind.user.startswith("system:serviceaccount:")
        return bind.needs_binder or (is_account and bind.user.rpartition(":")[2] in self._guarded)

    def serves(self, scheduler_name: str) -> bool:
        return scheduler_name in self._of_pods

    def refusal(self, scheduler_name: str, node: Node) -> Verdict | None:
        """The owner has the last word, since a controller that is away or paused leaves the label behind."""
        group = self._of_pods.get(scheduler_name)
        if group and self._of_owner.get(node.owner, node.labels.get(keys.GROUP, group)) != group:
            return Verdict(
                Result.GROUP, f"{node.name} has left the group {group}, and belongs to {node.owner}"
            )
        return None
