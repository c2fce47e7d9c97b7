"""YAML as kubectl reads it, for kubeconfigs, policy files and dumps.

libyaml parses, and kubectl's parser is a port of it. The values are put together here, because PyYAML's
loaders refuse a plain `=`, set no limit on aliases, and hold a whole list in memory.
A message quotes no value, since it may be a secret.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

DEEPEST = 200
TOO_DEEP = f"it is nested more than {DEEPEST} deep"

_MOST_ALIASED = 200_000  # What all the aliases in a file may stand for, or one value for each character.
_CHARACTERS_PER_VALUE = 16  # A long text counts as many values.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_LIST_TAGS = ("!", f"{_TAG}seq", f"{_TAG}omap", f"{_TAG}pairs")
_MAPPING_TAGS = ("!", f"{_TAG}map", f"{_TAG}set")
_BAD_TAG = "this tag (!) is unknown or does not fit its value; put both in quotes if they are text"
_MERGE = object()  # The key `<<`, without quotes.
_AWAITED = object()  # In place of a key that has not come yet.
_MISFITS = (yaml.YAMLError, ValueError, LookupError, AttributeError)  # How PyYAML refuses `!!bool maybe`.

# Looked for on the line of a syntax error and on the one before, as the parser's own words do not name them.
_SLIPS = {
    "^```": "remove the Markdown fence (```)",
    "\xa0": "replace the no-break space (U+00A0) with a plain one",
    r"^[ \t]*(//|/\*)": "a comment starts with #",
    r"^ *\t": "indent with spaces, not tabs",
}


class YamlError(ValueError):
    def __init__(self, problem: str, mark: Any) -> None:
        self.problem, self.line, self.column = problem, mark.line + 1, mark.column + 1
        super().__init__(f"line {self.line}: {problem}")


class YamlSyntaxError(YamlError):
    """The text is no YAML, as opposed to YAML that is refused."""


class Part(NamedTuple):
    value: Any
    line: int
    offset: int  # In characters.
    is_item: bool  # Otherwise it is a document.


def typed(text: str, *, dates: bool = False) -> object:
    """What a scalar without quotes stands for. `=`, `<<` and `12:30` are text."""
    kind = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)).removeprefix(_TAG)  # type: ignore[no-untyped-call]
    if (kind in ("null", "bool", "int", "float") and ":" not in text) or (dates and kind == "timestamp"):
        with suppress(*_MISFITS):
            return _construct(_TAG + kind, text)
    return text


def read_yaml(
    text: str, *, plain: Callable[[str], object] = typed, last_key_wins: bool = False, items: str = ""
) -> Iterator[Part]:
    """Each document in turn. Raises ValueError. Keys are always text, and `plain` reads other bare scalars.

    A key that is given twice is refused, unless `last_key_wins`. Then `<<` too replaces the keys before it.
    If a document has a list under the key `items`, its entries come before it, one at a time, and not in it.
    """
    aliases, stack = _Aliases(max(_MOST_ALIASED, len(text))), list[_Open]()
    count = 0  # The values so far, with aliases expanded.
    for event in _events(text):
        start, kind, before, height = event, type(event), count, 0
        if kind is yaml.ScalarEvent:
            value: Any = event.value
            count += 1 + len(value) // _CHARACTERS_PER_VALUE
            if stack and stack[-1].key is _AWAITED:
                value = _MERGE if value == "<<" and not (event.style or event.anchor) else value
            elif event.tag:
                value = _tagged(event, plain)
            elif not stack and (hint := _slip(value)):  # Such a slip makes the first lines one text.
                raise YamlSyntaxError(f"expected a mapping{hint}", event.start_mark)
            elif not event.style:
                value = plain(value)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            stack.append(_opened(event, count))
            count += 1
            if len(stack) > DEEPEST:
                raise YamlError(TOO_DEEP, event.start_mark)
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            closed = stack.pop()
            start, before, height = closed.start, closed.before, closed.height + 1
            value = closed.merged | closed.value if closed.merged else closed.value
        elif kind is yaml.AliasEvent:
            value, size, height = aliases.follow(event, len(stack))
            count += size
        else:
            continue
        if start.anchor:
            aliases.anchors[start.anchor] = value, count - before, height
        if not stack or (len(stack) == 2 and items and stack[0].key == items and stack[1].key is None):
            yield Part(value, start.start_mark.line + 1, start.start_mark.index, bool(stack))
        else:
            stack[-1].add(value, height, start, last_key_wins)


@dataclass(slots=True)
class _Open:
    """A mapping or a list whose end is still to come."""

    start: Any
    before: int  # How many values came before it.
    value: Any
    key: object  # Of the value that comes next. None in a list.
    merged: dict[str, Any] | None = None
    height: int = 0  # How deep its deepest value is nested.

    def add(self, value: Any, height: int, event: Any, last_key_wins: bool) -> None:
        if height:
            self.height = max(self.height, height)
        if self.key is None:
            self.value.append(value)
        elif self.key is _AWAITED:
            if not isinstance(value, str) and value is not _MERGE:
                raise YamlError("a key is not text", event.start_mark)
            if value in self.value and not last_key_wins:
                problem = f"the key {value!r:.80} is given twice; remove one, or put --- between objects"
                raise YamlError(problem, event.start_mark)
            self.key = value
        elif self.key is _MERGE:
            self.key, self.merged = _AWAITED, self.merged or {}
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise YamlError("<< takes a mapping, or a list of mappings", event.start_mark)
                (self.value if last_key_wins else self.merged).update(source)
        else:
            self.value[self.key] = value
            self.key = _AWAITED


def _opened(start: Any, before: int) -> _Open:
    is_list = type(start) is yaml.SequenceStartEvent
    if start.tag and start.tag not in (_LIST_TAGS if is_list else _MAPPING_TAGS):
        raise YamlError(_BAD_TAG, start.start_mark)
    return _Open(start, before, [], None) if is_list else _Open(start, before, {}, _AWAITED)


class _Aliases:
    """An alias shares its anchor's value. Whoever walks the result pays for each one, so they are counted."""

    def __init__(self, most: int) -> None:
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # Each value, with its size and height.
        self._total, self._most = 0, most

    def follow(self, alias: Any, depth: int) -> tuple[Any, int, int]:
        if alias.anchor not in self.anchors:
            problem = "this alias follows no complete anchor; put it in quotes if it is text"
            raise YamlError(problem, alias.start_mark)
        value, size, height = self.anchors[alias.anchor]
        self._total += size
        if self._total > self._most:
            raise YamlError(f"its aliases stand for more than {self._most:,} values", alias.start_mark)
        if depth + height > DEEPEST:
            raise YamlError(TOO_DEEP, alias.start_mark)
        return value, size, height


def _events(text: str) -> Iterator[Any]:
    if re.match(r"\s*\{", text):  # libyaml refuses some of JSON's tabs, and its surrogate pairs.
        text = text.replace("\t", " ")
        text = re.sub(r"\\u[dD][89abAB]\w\w\\u\w{4}", lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        yield from yaml.parse(text, _LOADER)
    except yaml.reader.ReaderError as error:
        raise ValueError(f"it holds the control character U+{error.character:04X}") from None
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first.
            raise YamlError(TOO_DEEP, mark) from None
        near = "\n".join(text.split("\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1])
        raise YamlSyntaxError(f"{error.problem}{_slip(near)}", mark) from None


def _slip(lines: str) -> str:
    return next((f"; {hint}" for slip, hint in _SLIPS.items() if re.search(slip, lines, re.MULTILINE)), "")


def _construct(tag: str, text: str) -> object:
    return yaml.constructor.SafeConstructor().construct_document(yaml.ScalarNode(tag, text))


def _tagged(scalar: Any, plain: Callable[[str], object]) -> object:
    try:
        value = scalar.value if scalar.tag == "!" else _construct(scalar.tag, scalar.value)
    except _MISFITS:
        raise YamlError(_BAD_TAG, scalar.start_mark) from None
    return plain(scalar.value) if scalar.tag == f"{_TAG}timestamp" else value  # Most files have no dates.
