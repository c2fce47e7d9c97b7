"""Reads a page of a list, one object at a time: a body can take twenty times the memory of its JSON."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from shuffler.kube.answers import read
from shuffler.kube.resources import Resource, T

_Item = TypeVar("_Item")
_convert = ContextVar[Callable[[Any], object]]("convert")  # Of the page that is being read.


class Page(Struct, Generic[_Item]):
    class Metadata(Struct, rename="camel"):
        resource_version: str = ""
        next_page: str = msgspec.field(default="", name="continue")

    metadata: Metadata
    items: list[_Item] | None = None


def read_page(resource: Resource[T], data: bytes) -> tuple[list[T], Page.Metadata]:
    """In one pass. If that fails, a second takes the objects apart, to mend one or to say what is wrong."""
    token = _convert.set(resource.convert)
    try:
        page = _converting(resource.body).decode(data)
        return [item.converted for item in page.items or ()], page.metadata
    except (msgspec.DecodeError, RecursionError):
        raw = read(data, Page[Raw])
        return [resource.convert(read(item, resource.body)) for item in raw.items or ()], raw.metadata
    finally:
        _convert.reset(token)


@cache
def _converting(body: Any) -> msgspec.json.Decoder[Page[Any]]:
    """It converts each body as soon as that is whole, and empties it before the next is begun."""
    inherited = getattr(body, "__post_init__", None)

    class Item(body):  # type: ignore[misc]
        converted: Any = None

        def __post_init__(self) -> None:
            if inherited:
                inherited(self)
            self.converted = _convert.get()(self)
            for field in body.__struct_fields__:
                setattr(self, field, None)

    return msgspec.json.Decoder(Page[Item])
