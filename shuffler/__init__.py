"""Gives each of several Kubernetes schedulers a fair partition of the nodes."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shuffler.cli.extend import new_command, with_plugin, with_plugin_extenders
    from shuffler.kube.client import Client
    from shuffler.kube.http import connect
    from shuffler.node_shuffler import NodeShuffler
    from shuffler.settings import Settings

__all__ = [
    "Client",
    "NodeShuffler",
    "Settings",
    "connect",
    "new_command",
    "with_plugin",
    "with_plugin_extenders",
]

# Loaded on first use, so that a command pays only for the modules that it runs.
_HOMES = {
    "Client": "shuffler.kube.client",
    "NodeShuffler": "shuffler.node_shuffler",
    "Settings": "shuffler.settings",
    "connect": "shuffler.kube.http",
    "new_command": "shuffler.cli.extend",
    "with_plugin": "shuffler.cli.extend",
    "with_plugin_extenders": "shuffler.cli.extend",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
