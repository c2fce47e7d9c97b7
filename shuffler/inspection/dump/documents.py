"""Splits a dump into its objects, one at a time, so that time and memory grow in step with its size.

A lone YAML object that is cut off between two fields is still valid, so that cannot be noticed.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from shuffler.inspection.dump.container_logs import without_logs
from shuffler.text import decode
from shuffler.yaml_reader import DEEPEST, TOO_DEEP, Part, YamlSyntaxError, read_yaml

_T = TypeVar("_T")
# For `bytes.translate`: an opening bracket becomes 1, a closing one -1, and of the rest only quotes stay.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), bytes(set(range(256)) - set(b'[{]}"'))
# kubectl writes no other bare values, so a label such as `yes`, `1.30` or `2025-01-01` stays text.
_PLAIN = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_CUT_OFF = "the file is cut off"


class _Head(Struct, rename="camel"):
    kind: str = ""
    api_version: str = ""


class _JsonHead(_Head):
    items: list[Raw] | msgspec.UnsetType | None = msgspec.UNSET


@dataclass(frozen=True, slots=True)
class Item:
    kind: str
    api_version: str
    place: str
    content: object

    def read(self, shape: type[_T]) -> _T:
        return _read(self.content, shape)


def items_in(content: bytes, progress: Callable[[float], None]) -> Iterator[Item]:
    """Raises ValueError with the place and the cause. `progress` is told the fraction that has been read."""
    if not json.detect_encoding(content).startswith("utf-8"):  # That may be gigabytes, and its logs no text.
        content = decode(content).encode()
    content = without_logs(content.replace(codecs.BOM_UTF8, b""))
    if re.match(rb"\s*(NAME(SPACE)?[ \t]|No resources found|[\w.]+/[\w.-]+\s*(\n|$))", content):
        raise ValueError("line 1: this is kubectl's table; run it again with -o json or -o yaml")
    if re.match(rb"\s*[\[{]", content):
        return _json_items(content, progress)
    return _yaml_items(decode(content), progress)


def _read(content: object, shape: type[_T]) -> _T:
    if isinstance(content, Raw):
        return msgspec.json.decode(content, type=shape)
    return msgspec.convert(content, shape)


def _head(content: object, shape: type[_T], place: str) -> _T:
    try:
        return _read(content, shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{place}: {error}") from None


def _item(content: object, place: str, parent: _Head | None = None) -> Item:
    """The items of a NodeList, as the API serves it, have no kind of their own."""
    head = _head(content, _Head, place)
    if parent and not head.kind:
        head = _Head(parent.kind.removesuffix("List"), head.api_version or parent.api_version)
    if not head.kind:
        raise ValueError(f"{place}: this object has no kind")
    return Item(head.kind, head.api_version, place, content)


def _json_items(content: bytes, progress: Callable[[float], None]) -> Iterator[Item]:
    _check_json_depth(content)
    start, end, line = 0, 0, 1
    for document in _json_documents(content):
        previous, start = start, content.index(memoryview(document)[0], end)  # Past the white space.
        end, line = start + len(document), line + content.count(b"\n", previous, start)
        head = _head(document, _JsonHead, f"line {line}")
        if head.items is msgspec.UNSET:
            yield _item(document, f"line {line}")
        for number, raw in enumerate(items := head.items or (), 1):
            yield _item(raw, f"item {number} of the list at line {line}", head)
            progress((start + len(document) * number / len(items)) / len(content))
        progress(end / len(content))


def _json_documents(content: bytes) -> list[Raw]:
    """Views into `content`. Despite its name, `decode_lines` does not mind where the lines break."""
    try:
        return msgspec.json.Decoder(Raw).decode_lines(content)
    except msgspec.DecodeError as error:
        cause, _, offset = str(error).removesuffix(")").partition(" (byte ")
        line = content.count(b"\n", 0, int(offset or len(content))) + 1
        raise ValueError(f"line {line}: {_CUT_OFF if 'truncated' in cause else cause}") from None


def _check_json_depth(content: bytes) -> None:
    """msgspec stops only at the interpreter's recursion limit, which differs from one Python to the next."""
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(*_STEPS).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    if DEEPEST + 1 in accumulate(memoryview(outside_strings).cast("b")):
        raise ValueError(TOO_DEEP)


def _check_yaml_end(text: str) -> None:
    """Most cuts leave valid YAML. But kubectl writes a list's kind after its items, so that goes missing."""
    last = "\n" + text[text.rfind("\n---") + 1 :]
    if "\nitems:" in last and not re.search(r"""\n["']?kind["']? *:""", last):
        raise ValueError(f"line {text.count(chr(10)) + 1}: {_CUT_OFF}: the list has no kind")


def _yaml_items(text: str, progress: Callable[[float], None]) -> Iterator[Item]:
    _check_yaml_end(text)
    reached = 0  # A list ends after its items, but its mark is before them.
    kindless: list[tuple[object, str]] = []  # They wait for the list's own kind, which may come last.
    for value, line, offset, in_list in _yaml_parts(text):
        place, reached = f"line {line}", max(reached, offset)
        progress(reached / len(text))
        if value is None and not in_list:
            continue
        if not isinstance(value, dict):
            raise ValueError(f"{place}: expected a Kubernetes object, as kubectl's -o yaml writes it")
        if in_list and not value.get("kind"):
            kindless.append((value, place))
        elif in_list or "items" not in value:
            yield _item(value, place)
        elif value["items"]:
            raise ValueError(f"{place}: its items must be a list, written in place")
        elif (head := _head(value, _Head, place)).kind.endswith("List"):
            yield from (_item(each, where, head) for each, where in kindless)
            kindless = []
        else:
            raise ValueError(f"line {text.count(chr(10)) + 1}: {_CUT_OFF}: the list at {place} has no kind")


def _yaml_parts(text: str) -> Iterator[Part]:
    try:
        yield from read_yaml(text, plain=_plain, items="items")
    except YamlSyntaxError as error:
        at_end = error.line > text.rstrip().count("\n")
        raise ValueError(f"{error}; perhaps {_CUT_OFF}" if at_end else str(error)) from None


def _plain(text: str) -> object:
    return int(text) if _INTEGER.fullmatch(text) else _PLAIN.get(text, text)
