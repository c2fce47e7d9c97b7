"""All that a plugin imports. A plugin is a class with any of the methods of `Plugin`, plain or async."""

from shuffler.api.objects import Node, Scheduler, SchedulerSpec
from shuffler.plugins.framework import Decision
from shuffler.plugins.handle import Step
from shuffler.plugins.interface import (
    Assign,
    Candidate,
    Hold,
    LeaveAlone,
    Only,
    Override,
    Plugin,
    Reads,
    Refuse,
)
from shuffler.plugins.registry import decide

__all__ = [
    "Assign",
    "Candidate",
    "Decision",
    "Hold",
    "LeaveAlone",
    "Node",
    "Only",
    "Override",
    "Plugin",
    "Reads",
    "Refuse",
    "Scheduler",
    "SchedulerSpec",
    "Step",
    "decide",
]
