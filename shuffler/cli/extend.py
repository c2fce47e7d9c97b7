"""A `shuffler` command of your own, with plugins built in."""

from collections.abc import Callable

import click

from shuffler.cli import build_command
from shuffler.plugins.registry import Factory, Registry

Option = Callable[[Registry], None]


def new_command(*options: Option) -> click.Group:
    """The whole command line. Call the result to run it: `new_command(with_plugin(...))()`."""
    registry = Registry()
    for option in options:
        option(registry)
    return build_command(registry)


def with_plugin(name: str, factory: Factory) -> Option:
    """Add a plugin. It runs in any case, and an entry in the policy file may give it a weight and `args`."""
    return lambda registry: registry.plugins.update({name: factory})


def with_plugin_extenders(name: str, *factories: Factory) -> Option:
    """Wrap the plugin or webhook of this name. The first extender is the outermost."""
    return lambda registry: registry.extenders.setdefault(name, []).extend(factories)
