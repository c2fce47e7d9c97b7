"""Finds plugins by name, and makes instances of them."""

import asyncio
import difflib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from shuffler.api.objects import Node, Scheduler
from shuffler.errors import InputError
from shuffler.plugins.builtin import NodeSelector, Pin, SpreadBy
from shuffler.plugins.framework import Decision, Framework, SchedulerSet
from shuffler.plugins.handle import Handle
from shuffler.plugins.interface import POINTS

ENTRY_POINT_GROUP = "shuffler.plugins"

Factory = Callable[..., object]


@dataclass
class Registry:
    """What a program has added with `with_plugin` and `with_plugin_extenders`."""

    plugins: dict[str, Factory] = field(default_factory=dict)
    extenders: dict[str, list[Factory]] = field(default_factory=dict)

    def built_in(self, spread_by: Iterable[str]) -> list[Handle]:
        pools = (self.handle("SpreadBy", SpreadBy(key)) for key in spread_by)
        return [self.handle("Pin", Pin()), self.handle("NodeSelector", NodeSelector()), *pools]

    def create(self, name: str, arguments: Mapping[str, Any], **options: Any) -> Handle:
        handle = self.handle(name, _instance(name, self._find(name), arguments), **options)
        if not handle.has(*POINTS):
            raise InputError(f"plugin {name} has none of the methods {', '.join(POINTS)}")
        return handle

    def handle(self, name: str, plugin: object, **options: Any) -> Handle:
        extenders = [_instance(f"{name}'s extender", factory, {}) for factory in self.extenders.get(name, ())]
        return Handle(name, plugin, extenders, **options)

    def offers(self, name: str) -> bool:
        """Whether it is added or installed under that name. No `module:Class` is."""
        from importlib.metadata import entry_points

        return name in self.plugins or (
            ":" not in name and name in entry_points(group=ENTRY_POINT_GROUP).names
        )

    def _find(self, name: str) -> Factory:
        from importlib.metadata import entry_points  # Slow, and most policies name no plugin.

        if name in self.plugins:
            return self.plugins[name]
        installed = entry_points(group=ENTRY_POINT_GROUP)
        if ":" not in name and name not in installed.names:
            close = difflib.get_close_matches(name, [*installed.names, *self.plugins], 1)
            hint = f"did you mean {close[0]}?" if close else "install its package, or name it as module:Class"
            raise InputError(f"there is no plugin {name}; {hint}")
        try:
            factory: Factory = pkgutil.resolve_name(name) if ":" in name else installed[name].load()
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load plugin {name}: {type(error).__name__}: {error}") from None
        return factory


def _instance(name: str, factory: Factory, arguments: Mapping[str, Any]) -> object:
    try:
        return factory(**arguments)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot start plugin {name}: {type(error).__name__}: {error}") from None


def decide(node: Node, schedulers: Iterable[Scheduler], *plugins: object) -> Decision:
    """For a plugin's unit tests: what the controller would make of a node, with all schedulers alive."""
    handles = [*Registry().built_in(()), *(Handle(type(plugin).__name__, plugin) for plugin in plugins)]
    return asyncio.run(Framework(handles).decide(node, SchedulerSet.of({s.name: s for s in schedulers}, {})))
