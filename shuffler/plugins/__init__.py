"""All that a plugin imports. A plugin is a class with any of the methods of `Plugin`, plain or async."""

from shuffler.api.objects import Node, Scheduler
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
    "Hold",
    "LeaveAlone",
    "Node",
    "Only",
    "Override",
    "Plugin",
    "Reads",
    "Refuse",
    "Scheduler",
    "decide",
]
