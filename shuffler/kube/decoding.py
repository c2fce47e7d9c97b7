"""Decodes JSON that is nested as deeply as the API server allows.

Anybody who may create an object may nest its `managedFields` 10,000 deep. msgspec recurses even into what it
skips, and how far it gets depends on the version of Python. No field that we read lies deep.
"""

import re
from itertools import islice
from typing import TypeVar

import msgspec

DEEPEST_KEPT = 100
_DEEPEST_ACCEPTED = 10_100  # Go's limit, and room for a list or a review around the object.
# All up to the next bracket outside a string. It never backtracks.
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?:([\[{])|([\]}]))?')
_OPENING, _CLOSING = 1, 2

_Shape = TypeVar("_Shape")


def decode(
    decoder: msgspec.json.Decoder[_Shape], data: bytes | msgspec.Raw, most_brackets: int | None = None
) -> _Shape:
    """Raises `msgspec.DecodeError`, and never `RecursionError`.

    Deep JSON takes a third of a second for a million brackets, so bound those if anybody could have sent it.
    """
    try:
        return decoder.decode(data)
    except RecursionError:
        return decoder.decode(_shallow(memoryview(data), most_brackets))


def _shallow(data: memoryview, most_brackets: int | None) -> bytearray:
    """With null for each array or object that lies deeper than `DEEPEST_KEPT`."""
    kept, start, depth = bytearray(), 0, 0
    for match in islice(_TO_BRACKET.finditer(data), most_brackets):
        if match.lastindex == _OPENING:
            depth += 1
            if depth == DEEPEST_KEPT + 1:
                kept += data[start : match.end() - 1]
            elif depth > _DEEPEST_ACCEPTED:
                raise msgspec.DecodeError("it is nested more deeply than the API server allows")
        elif match.lastindex == _CLOSING:
            depth -= 1
            if depth == DEEPEST_KEPT:
                kept += b"null"
                start = match.end()
        else:  # The end, or a string that has none.
            break
    else:
        raise msgspec.DecodeError(f"it is nested deeply, and has {most_brackets:,} brackets or more")
    if depth:
        raise msgspec.DecodeError("its brackets do not match")
    kept += data[start:]
    return kept
