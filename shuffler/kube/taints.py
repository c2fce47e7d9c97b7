"""Sets and removes the binder's taint. A patch replaces a node's taints whole, so it is conditional."""

import msgspec
from msgspec import Struct

from shuffler.api import keys
from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.resources import Resource

_HELD = {"key": keys.HELD, "effect": keys.HELD_EFFECT}


class _Spec(Struct):
    taints: tuple[dict[str, str | None], ...] = ()


class _Body(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _Tainted(ApiObject, frozen=True):
    taints: tuple[dict[str, str | None], ...] = ()  # As they are stored.


def _to_tainted(body: _Body) -> _Tainted:
    return _Tainted(body.metadata.name, version=body.metadata.resource_version, taints=body.spec.taints)


_NODES = Resource("v1", "Node", "nodes", _Body, _to_tainted)


async def set_held(client: Client, name: str, held: bool) -> None:
    """Raises ConflictError if the node changes meanwhile. A node that is gone needs nothing."""
    if (node := await client.get(_NODES, name)) is None:
        return
    others = [each for each in node.taints if not _HELD.items() <= each.items()]
    if held != (len(others) < len(node.taints)):
        taints = [*others, _HELD] if held else others
        await client.patch(
            _NODES, name, {"metadata": {"resourceVersion": node.version}, "spec": {"taints": taints}}
        )
