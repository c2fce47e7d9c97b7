"""The library for a scheduler written in Python. It keeps the rules of `handoff: Acknowledge`."""

from shuffler.errors import InputError, ShufflerError
from shuffler.participant.partition import BindRefusedError, BindUnknownError, Partition
from shuffler.participant.registration import participate
from shuffler.participant.resources import Node, Pod

__all__ = [
    "BindRefusedError",
    "BindUnknownError",
    "InputError",
    "Node",
    "Partition",
    "Pod",
    "ShufflerError",
    "participate",
]
