"""The objects that run N stock kube-schedulers as the members of one group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shuffler.admin.base_configuration import PERCENTAGE, with_one_profile
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scheduler_objects import Manifest
from shuffler.errors import InputError

MOST_MEMBERS = 64
# Too high a guess costs little, as kube-scheduler never looks for fewer than 100 nodes.
ASSUMED_NODES = 5000


def member_name(first: str, number: int) -> str:
    return first if number == 1 else f"{first}-{number}"


def member_number(first: str, name: str) -> int | None:
    """The inverse of `member_name`."""
    match = re.fullmatch(rf"{re.escape(first)}(?:-([2-9]|[1-9][0-9]+))?", name)
    return int(match[1] or 1) if match else None


@dataclass(frozen=True)
class GroupConfig:
    """`template` is the first member. Unless it names a group, the group has its name."""

    template: SchedulerConfig
    members: int
    nodes: int | None = None
    """How many the cluster has. It matters only if the template sets no percentage of them to score."""
    retired: Sequence[str] = ()
    """Scheduler names for the first member to adopt. Those of present members are left out."""

    def __post_init__(self) -> None:
        if not 1 <= self.members <= MOST_MEMBERS:
            raise InputError(f"a group has 1 to {MOST_MEMBERS} members, not {self.members}")
        self.member_configs()

    @property
    def group(self) -> str:
        return self.template.group or self.template.name

    @property
    def names(self) -> list[str]:
        return [member_name(self.template.name, number) for number in range(1, self.members + 1)]

    @property
    def needs_nodes(self) -> bool:
        """Whether `nodes` makes a difference."""
        return self.members > 1 and not self._given_percentage()

    def member_configs(self) -> list[SchedulerConfig]:
        """The first member comes first."""
        first, names = self.template, self.names
        alike = replace(
            first,
            group=self.group,
            adopts=(),
            base=with_one_profile(first.base or {}, first.name, first.group),
            percentage_of_nodes_to_score=self._percentage(),
        )
        # By length first, so that shards-9 comes before shards-10.
        adopts = sorted({*first.adopts, *self.retired} - set(names), key=lambda name: (len(name), name))
        return [replace(alike, adopts=tuple(adopts)), *(replace(alike, name=name) for name in names[1:])]

    def objects(self) -> list[Manifest]:
        """In the order in which to apply them."""
        return [each for member in self.member_configs() for each in member.objects()]

    def _given_percentage(self) -> int:
        """0 asks for kube-scheduler's default, also in a profile whose file has another figure."""
        configuration = self.template.configuration()
        return int(configuration["profiles"][0].get(PERCENTAGE, configuration.get(PERCENTAGE, 0)))

    def _percentage(self) -> int | None:
        """It is taken of all nodes, so undivided, each member would do the work of one for the cluster."""
        if self.members == 1:
            return self.template.percentage_of_nodes_to_score
        nodes = ASSUMED_NODES if self.nodes is None else self.nodes
        whole = self._given_percentage() or max(5, 50 - nodes // 125)
        return max(1, whole // self.members)
