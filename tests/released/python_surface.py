"""Describes the Python API as a caller meets it. Where a class lives, and its own name, are left out."""

import dataclasses
import inspect
import pkgutil
import sys
from contextlib import suppress
from enum import Enum
from importlib import import_module

import msgspec

from shuffler import Settings, keys
from tests.simulation.world import World

PACKAGES = (
    "maintainer",
    "shuffler",
    "shuffler.plugins",
    "shuffler.participant",
    "shuffler.sandbox",
    "shuffler.sandbox.demo",
)
# In no `__all__`, but a program needs them to call what is. It makes and reads these values...
VALUES = (
    "shuffler.objects.HandoffMode",
    "shuffler.objects.Kind",
    "shuffler.objects.LeaseReference",
    "shuffler.reporting.summary.Summary",
    "shuffler.selector.LabelSelector",
    "shuffler.units.NodeCount",
    *(f"shuffler.keys.{name}" for name in dir(keys) if name.isupper()),
)
# ...and only makes these and passes them on, so their members are free to change.
ARGUMENTS = (
    "shuffler.Client",
    "shuffler.kube.client.Client",
    "shuffler.kube.http.connect",
    "shuffler.plugins.registry.Registry",
    "shuffler.reporting.metrics.Metrics",
    "shuffler.reporting.metrics.QueueMetrics",
)
_SPECIAL = {"__len__", "__iter__", "__contains__", "__enter__", "__exit__", "__aenter__", "__aexit__"}
_NOT_OURS = sys.stdlib_module_names | {"msgspec"}


def python(control_plane):
    exported = [f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__]
    things = {}
    for path in (*exported, *VALUES, *ARGUMENTS):
        with suppress(ImportError, AttributeError):  # The comparison names what is missing.
            things[path] = pkgutil.resolve_name(path)
    shuffler = _constructed_shuffler()
    surface = describe(things, [shuffler, shuffler.maintainer, control_plane])
    return {name: facts for name, facts in surface.items() if name.rpartition(".")[0] not in ARGUMENTS}


def describe(things, instances=()):
    """`things` are by import path. `instances` show the attributes that `__init__` sets."""
    classes = {path: thing for path, thing in things.items() if inspect.isclass(thing)}
    surface = {}
    for path, thing in things.items():
        if path in classes:
            surface[path] = _class(thing, classes)
            for name in _member_names(thing, instances):
                surface[f"{path}.{name}"] = _member(thing, name)
        elif inspect.isroutine(thing):
            surface[path] = _function(thing)
        elif isinstance(thing, str | tuple):
            surface[path] = {"value": thing if isinstance(thing, str) else list(thing)}
        else:
            surface[path] = {}  # A type alias, or a path on this machine.
    return surface


def _constructed_shuffler():
    made = []

    async def construct(world):
        made.append(world.start().shuffler)

    World(Settings()).run(construct)
    return made[0]


def _class(cls, classes):
    facts = {"kind": "class"}
    bases = [path for path, base in classes.items() if base in cls.__mro__[1:]]
    if bases := bases + [base.__name__ for base in (str, tuple, Exception) if issubclass(cls, base)]:
        facts["bases"] = bases
    if not issubclass(cls, Enum | Exception) and not getattr(cls, "_is_protocol", False):
        facts["call"] = _call(inspect.signature(cls).parameters.values(), _factories(cls))
    return facts


def _member_names(cls, instances):
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] not in _NOT_OURS]
    names = {name for base in ours for name in vars(base)}
    names.update(getattr(cls, "__dataclass_fields__", ()), getattr(cls, "__members__", ()))
    names.update(name for each in instances if type(each) is cls for name in dir(each))
    return sorted(name for name in names if not name.startswith("_") or name in _SPECIAL)


def _member(cls, name):
    """A caller cannot tell a field from a property, so both are attributes."""
    if name in getattr(cls, "__members__", ()):
        return {"value": cls[name].value}
    member = inspect.getattr_static(cls, name, None)
    if isinstance(member, classmethod | staticmethod):
        return _function(getattr(cls, name))
    return _function(member, method=True) if inspect.isfunction(member) else {"kind": "attribute"}


def _function(function, method=False):
    kind = "async " * inspect.iscoroutinefunction(function) + ("method" if method else "function")
    parameters = list(inspect.signature(function).parameters.values())
    return {"kind": kind, "call": _call(parameters[1:] if method else parameters, {})}


def _factories(cls):
    """The signature hides a default that is made anew for each instance."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    fields = msgspec.structs.fields(cls) if issubclass(cls, msgspec.Struct) else fields
    return {field.name: field.default_factory for field in fields if callable(field.default_factory)}


def _call(parameters, factories):
    call = []
    for each in parameters:
        default = factories[each.name]() if each.name in factories else each.default
        text = each.name if default is each.empty else f"{each.name}={_default(default)}"
        if each.kind is each.POSITIONAL_ONLY:
            call[-1:] = [text, "/"]
        elif each.kind is each.KEYWORD_ONLY and not {"*", "*args"} & set(call):
            call += ["*", text]
        else:
            call.append({each.VAR_POSITIONAL: "*args", each.VAR_KEYWORD: "**kwargs"}.get(each.kind, text))
    return call


def _default(value):
    if type(value) in (int, float):
        return f"{value:g}"
    if value is None or type(value) in (bool, str, tuple, list, dict):
        return repr(value)
    if callable(value):
        return "<function>"
    return "<object>" if type(value).__str__ is object.__str__ else str(value)
