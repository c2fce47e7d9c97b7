"""Splits a dump into its objects, one at a time, so that time and memory grow in step with its size."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Raw, Struct

from shuffler.text import decode

DEEPEST = 200

_T = TypeVar("_T")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BRACKETS = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b'[]{}"'))
_PLAIN = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_CUT_OFF = "the file is cut off"
_TOO_DEEP = f"it is nested more than {DEEPEST} deep"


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
        if isinstance(self.content, Raw | memoryview):
            return msgspec.json.decode(self.content, type=shape)
        return msgspec.convert(self.content, shape)


def items_in(content: bytes, progress: Callable[[float], None]) -> Iterator[Item]:
    """Raises ValueError with the place and the cause. `progress` is told the fraction that has been read."""
    if json.detect_encoding(content) != "utf-8":
        content = decode(content).encode()
    if re.match(rb"\s*(NAME(SPACE)?[ \t]|No resources found|[\w.]+/[\w.-]+\s*(\n|$))", content):
        raise ValueError("line 1: this is kubectl's table; run it again with -o json or -o yaml")
    if re.match(rb"\s*[\[{]", content):
        return _json_items(content, progress)
    return _yaml_items(decode(content), progress)


def _item(content: object, head: _Head, parent: _Head, place: str) -> Item:
    """The items of a NodeList, as the API serves it, have no kind of their own."""
    if not (kind := head.kind or parent.kind.removesuffix("List")):
        raise ValueError(f"{place}: this object has no kind")
    return Item(kind, head.api_version or ("" if head.kind else parent.api_version), place, content)


def _json_items(content: bytes, progress: Callable[[float], None]) -> Iterator[Item]:
    _check_json_depth(content)
    view, start, line = memoryview(content), 0, 1
    while start < len(content):
        end, head = _json_document(content, view, start)
        place = f"line {line}"
        if head.items is msgspec.UNSET:
            yield _item(view[start:end], head, _Head(), place)
        for number, raw in enumerate(items := head.items or (), 1):
            where = f"item {number} of the list at {place}"
            try:
                yield _item(raw, msgspec.json.decode(raw, type=_Head), head, where)
            except msgspec.ValidationError as error:
                raise ValueError(f"{where}: {error}") from None
            progress((start + (end - start) * number / len(items)) / len(content))
        start, line = end, line + content.count(b"\n", start, end)
        progress(start / len(content))


def _json_document(content: bytes, view: memoryview, start: int) -> tuple[int, _JsonHead]:
    """The document at `start`, and where the next begins, which the decoder tells only by failing there."""
    end = len(content)
    while True:
        try:
            return end, msgspec.json.decode(view[start:end], type=_JsonHead)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            cause, _, offset = str(error).removesuffix(")").partition(" (byte ")
            if "trailing characters" in cause:
                end = start + int(offset) - 1
                continue
            at = end if "truncated" in cause else start + int(offset or 0)
            line = content.count(b"\n", 0, at) + 1
            raise ValueError(f"line {line}: {_CUT_OFF if 'truncated' in cause else cause}") from None


def _check_json_depth(content: bytes) -> None:
    """Keep only the brackets outside strings, and take off the innermost pairs level by level."""
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(*_BRACKETS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(DEEPEST):
        if b"[]" not in brackets:
            break
        brackets = brackets.replace(b"[]", b"")
    if b"[]" in brackets or b"[" * DEEPEST in brackets:
        raise ValueError(_TOO_DEEP)


def _check_yaml_end(text: str) -> None:
    """Most cuts leave valid YAML. But kubectl writes a list's kind after its items, so that goes missing."""
    last = "\n" + text[text.rfind("\n---") + 1 :]
    if "\nitems:" in last and not re.search(r"""\n["']?kind["']? *:""", last):
        raise ValueError(f"line {text.count(chr(10)) + 1}: {_CUT_OFF}: the list has no kind")


def _yaml_items(text: str, progress: Callable[[float], None]) -> Iterator[Item]:
    _check_yaml_end(text)
    reached = 0  # A list ends after its items, but its mark is before them.
    try:
        kindless: list[tuple[Any, str]] = []
        for value, mark, in_list in _yaml_values(text):
            place = f"line {mark.line + 1}"
            reached = max(reached, mark.index)
            progress(reached / len(text))
            if value is None and not in_list:
                continue
            if not isinstance(value, dict):
                raise ValueError(f"{place}: expected a Kubernetes object, as kubectl's -o yaml writes it")
            head = _yaml_head(value, place)
            if in_list and not head.kind:
                kindless.append((value, place))  # The list's own kind may come after its items.
            elif in_list or "items" not in value:
                yield _item(value, head, _Head(), place)
            elif not head.kind.endswith("List"):
                raise ValueError(
                    f"line {text.count(chr(10)) + 1}: {_CUT_OFF}: the list at {place} has no kind"
                )
            else:
                yield from (_item(each, _Head(), head, where) for each, where in kindless)
                kindless = []
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark
        cause = str(error.problem)
        if "nesting depth" in cause:  # libyaml looks ahead, and may meet its own limit first.
            cause = _TOO_DEEP
        elif at is not None and at.line >= text.rstrip().count("\n"):
            cause += f"; perhaps {_CUT_OFF}"
        raise ValueError(f"line {at.line + 1 if at else 1}: {cause}") from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _yaml_head(value: object, place: str) -> _Head:
    try:
        return msgspec.convert(value, _Head)
    except msgspec.ValidationError as error:
        raise ValueError(f"{place}: {error}") from None


def _yaml_values(text: str) -> Iterator[tuple[Any, Any, bool]]:
    """Each document, and before it each of its `items`, with where it starts and which of the two it is.

    PyYAML's own composer would hold a whole list in memory, at some fifty times its size. An alias
    shares its anchor's value, and nothing here walks into values, so aliases cannot multiply the work.
    """
    anchors: dict[str, Any] = {}
    open_: list[tuple[Any, list[Any]]] = []  # Each start event, with the keys and values so far.
    events: Iterator[Any] = yaml.parse(text, _LOADER)
    for event in events:
        start, kind = event, type(event)
        if kind is yaml.ScalarEvent:
            value: Any = event.value
            if not event.style and event.tag is None:
                value = (
                    _PLAIN[value] if value in _PLAIN else int(value) if _INTEGER.fullmatch(value) else value
                )
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            open_.append((event, []))
            if len(open_) > DEEPEST:
                raise ValueError(f"line {event.start_mark.line + 1}: {_TOO_DEEP}")
            continue
        elif kind is yaml.SequenceEndEvent:
            start, value = open_.pop()
        elif kind is yaml.MappingEndEvent:
            start, pairs = open_.pop()
            value = _mapping(pairs, start)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise ValueError(f"line {event.start_mark.line + 1}: there is no anchor {event.anchor}")
            value = anchors[event.anchor]
        else:
            continue
        if start.anchor:
            anchors[start.anchor] = value
        if not open_:
            yield value, start.start_mark, False
        elif len(open_) == 2 and open_[0][1][-1:] == ["items"]:
            yield value, start.start_mark, True
        else:
            open_[-1][1].append(value)


def _mapping(pairs: list[Any], start: Any) -> dict[Any, Any]:
    """A repeated key is usually two objects that were joined without `---`, and one would be lost."""
    try:
        mapping = dict(zip(pairs[::2], pairs[1::2], strict=True))
    except TypeError:
        raise ValueError(f"line {start.start_mark.line + 1}: a key is not a plain value") from None
    if 2 * len(mapping) < len(pairs):
        raise ValueError(f"line {start.start_mark.line + 1}: a key is given twice; put --- between objects")
    if "<<" in mapping:
        raise ValueError(f"line {start.start_mark.line + 1}: merge keys (<<) are not supported")
    return mapping
