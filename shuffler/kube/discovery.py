"""Asks the API server whether it has a kind. A bare 404 cannot tell: any proxy on the way may send one."""

from http import HTTPStatus

import msgspec
from msgspec import Struct

from shuffler.kube.resources import Resource, T
from shuffler.kube.transport import Request, Transport


class _Version(Struct, rename="camel"):
    group_version: str


class _Group(Struct):
    versions: list[_Version]


class _Groups(Struct):
    groups: list[_Group]


class _Name(Struct):
    name: str


class _Resources(Struct):
    resources: list[_Name]


async def confirms_absence(transport: Transport, resource: Resource[T], timeout: float) -> bool:
    """An account that may not use discovery has nothing but the 404 to go by."""
    if "/" not in resource.api_version:
        return False
    answer = await transport.send(Request("GET", "/apis", timeout))
    if answer.status == HTTPStatus.FORBIDDEN:
        return True
    try:
        groups = msgspec.json.decode(answer.body, type=_Groups).groups
        if all(v.group_version != resource.api_version for group in groups for v in group.versions):
            return True
        answer = await transport.send(Request("GET", f"/apis/{resource.api_version}", timeout))
        return _Name(resource.plural) not in msgspec.json.decode(answer.body, type=_Resources).resources
    except msgspec.DecodeError:
        return False
