"""Splits a dump into its objects, one at a time, so that time and memory grow in step with its size.

A lone YAML object that is cut off between two fields is still valid, so that cannot be noticed.
"""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
import yaml
from msgspec import Raw, Struct

from shuffler.inspection.dump.container_logs import without_logs
from shuffler.yaml_reader import YamlReader, YamlSyntaxError

_T = TypeVar("_T")
# kubectl writes no other bare values, so a label such as `yes`, `1.30` or `2025-01-01` stays text.
_PLAIN = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_CUT_OFF = "the file is cut off"


class Head(Struct, rename="camel"):
    kind: str = ""
    api_version: str = ""


class _JsonHead(Head):
    items: list[Raw] | msgspec.UnsetType | None = msgspec.UNSET


class Item(Struct, frozen=True):
    place: str
    content: object
    parent: Head | None = None  # Of the list that it is in.

    def read(self, shape: type[_T], if_malformed: str = "") -> _T:
        try:
            if isinstance(self.content, Raw):
                return msgspec.json.decode(self.content, type=shape)
            return msgspec.convert(self.content, shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"{self.place}: {if_malformed}{error}") from None

    def head(self) -> Head:
        """The items of a NodeList, as the API serves it, have no kind of their own."""
        head = self.read(Head)
        if self.parent and not head.kind:
            head = Head(self.parent.kind.removesuffix("List"), head.api_version or self.parent.api_version)
        if not head.kind:
            raise ValueError(f"{self.place}: this object has no kind")
        return head


def split(content: bytes, take: Callable[[Item], None], progress: Callable[[float], None]) -> None:
    """Raises ValueError with the place and the cause. `progress` is told the fraction that has been read."""
    content = without_logs(content)
    if not content or content.isspace():
        raise ValueError("it is empty")
    if re.match(rb"\s*(NAME(SPACE)?[ \t]|No resources found|[\w.]+/[\w.-]+\s*(\n|$))", content):
        raise ValueError("line 1: this is kubectl's table; run it again with -o json or -o yaml")
    try:
        (_split_json if re.match(rb"\s*[\[{]", content) else _split_yaml)(content, take, progress)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except YamlSyntaxError as error:
        at_end = error.line > content.rstrip().count(b"\n")
        raise ValueError(f"{error}; perhaps {_CUT_OFF}" if at_end else str(error)) from None


def _split_json(content: bytes, take: Callable[[Item], None], progress: Callable[[float], None]) -> None:
    start, end, line = 0, 0, 1
    for document in _json_documents(content):
        previous, start = start, content.index(memoryview(document)[0], end)  # Past the white space.
        end, line = start + len(document), line + content.count(b"\n", previous, start)
        whole = Item(f"line {line}", document)
        if (head := whole.read(_JsonHead)).items is msgspec.UNSET:
            take(whole)
        for number, raw in enumerate(items := head.items or (), 1):
            take(Item(f"item {number} of the list at line {line}", raw, head))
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


def _split_yaml(content: bytes, take: Callable[[Item], None], progress: Callable[[float], None]) -> None:
    # Most cuts leave valid YAML. But kubectl writes a list's kind after its items, so that goes missing.
    last, last_line = b"\n" + content[content.rfind(b"\n---") + 1 :], content.count(b"\n") + 1
    if b"\nitems:" in last and not re.search(rb"""\n["']?kind["']? *:""", last):
        raise ValueError(f"line {last_line}: {_CUT_OFF}: the list has no kind")
    del last
    kindless: list[Item] = []  # They wait for the list's own kind, which may come last.

    def found(value: object, mark: yaml.Mark, in_list: bool = True) -> None:
        progress(mark.index / len(content))
        item = Item(f"line {mark.line + 1}", value)
        if not isinstance(value, dict):
            raise ValueError(f"{item.place}: expected a Kubernetes object, as kubectl's -o yaml writes it")
        (kindless.append if in_list and not value.get("kind") else take)(item)

    for value, mark in YamlReader(content, _plain, found).documents():
        if isinstance(value, dict) and "items" in value:
            whole = Item(f"line {mark.line + 1}", value)
            if value["items"]:
                raise ValueError(f"{whole.place}: its items must be a list, written in place")
            if not (head := whole.read(Head)).kind.endswith("List"):
                raise ValueError(f"line {last_line}: {_CUT_OFF}: the list at {whole.place} has no kind")
            for each in kindless:
                take(Item(each.place, each.content, head))
            kindless.clear()
        elif value is not None:
            found(value, mark, in_list=False)


def _plain(text: str) -> object:
    return int(text) if _INTEGER.fullmatch(text) else _PLAIN.get(text, text)
