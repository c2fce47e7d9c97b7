"""Reads a policy file, however it was saved, or says in one line what is wrong with it."""

import difflib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from shuffler.errors import InputError
from shuffler.policy.schema import PolicyFile
from shuffler.text import decode
from shuffler.units import Duration, NodeCount

MOST_BYTES = 2**20
_MOST_VALUES = 200_000  # With every alias expanded.
_CHARACTERS_PER_VALUE = 16  # A long text counts as many values.
_DEEPEST = 50
_LONGEST_MESSAGE = 400

# Looked for on the line of a YAML error and on the one before, as the parser's own words do not name them.
_SLIPS = {
    "^```": "remove the Markdown fence (```)",
    "\xa0": "replace the no-break space (U+00A0) with a plain one",
    r"^\s*(//|/\*)": "a comment starts with #",
    r'^ *\t\s*[^\s"{}\[\]]': "indent with spaces, not tabs",
}

_PARSERS: dict[type, Callable[[str], object]] = {NodeCount: NodeCount.parse, Duration: Duration.parse}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML lets out all sorts of errors when a value does not fit its tag, as in `!!bool maybe`."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            problem = f"this is not a valid {node.tag.rpartition(':')[2]}; put it in quotes if it is text"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """A key that is given twice would silently lose its first value."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen and key.value != "<<":
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                if key.value != "<<":
                    key.tag = "tag:yaml.org,2002:str"  # A scheduler may be named 1, or no.
        return super().construct_mapping(node, deep)


def read(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the policy file {path}: {getattr(error, 'strerror', error)}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"policy file {path}: it is larger than 1 MiB")
    return content


def parse(content: bytes, path: str) -> PolicyFile:
    try:
        text = decode(content)
        document = _checked(_load(text), inspect.type_info(PolicyFile), "")
        return msgspec.convert(document, PolicyFile, dec_hook=_parse_quantity)
    except yaml.MarkedYAMLError as error:
        problem = _with_line(error, text)
    except yaml.reader.ReaderError as error:
        problem = f"it holds the control character U+{error.character:04X}"
    except RecursionError:
        problem = "with its aliases expanded it is nested too deep"
    except (ValueError, yaml.YAMLError) as error:
        problem = _place_first(str(error), "")
    if len(problem) > _LONGEST_MESSAGE:
        problem = f"{problem[: _LONGEST_MESSAGE // 2]}...{problem[-_LONGEST_MESSAGE // 2 :]}"
    one_line = "".join(each if each.isprintable() else repr(each)[1:-1] for each in problem)
    raise InputError(f"policy file {path}: {one_line}")


def _with_line(error: yaml.MarkedYAMLError, text: str) -> str:
    """The line is not quoted, since it may hold a private key."""
    if (mark := error.problem_mark) is None:
        return str(error.problem)
    before = "\n".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1])
    hint = next((f"; {hint}" for slip, hint in _SLIPS.items() if re.search(slip, before, re.MULTILINE)), "")
    return f"line {mark.line + 1}: {error.problem}{hint}"


def _load(text: str) -> object:
    if text.lstrip().startswith("{"):  # JSON may be indented with tabs, which YAML forbids.
        text = text.replace("\t", " ")
        text = re.sub(r"\\u[dD][89abAB]\w\w\\u\w{4}", lambda pair: json.loads(f'"{pair[0]}"'), text)
    _measure(text)
    documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    if len(documents) != 1:
        raise ValueError(f"it holds {len(documents) or 'no'} documents; expected one ShufflerConfiguration")
    return documents[0]


def _measure(text: str) -> None:
    """Count the values that the aliases stand for, without expanding them."""
    total, sizes, enclosing = 0, dict[str | None, int](), []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, total))
            sizes[event.anchor] = _MOST_VALUES  # An alias inside its own anchor never ends.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = enclosing.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            total += sizes[event.anchor]
        if total > _MOST_VALUES:
            raise ValueError(f"with its aliases expanded it has more than {_MOST_VALUES:,} values")
        if len(enclosing) > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")


def _checked(value: Any, shape: inspect.Type, where: str) -> Any:
    """Refuses unknown keys, names the place of a wrong value, and drops keys that are left empty."""
    match shape:
        case inspect.UnionType(types) if value is not None:
            return _checked(value, types[0], where)
        case inspect.VarTupleType(item_type=item) if isinstance(value, list):
            return [_checked(each, item, f"{where}[{index}]") for index, each in enumerate(value)]
        case inspect.DictType(value_type=item) if isinstance(value, dict):
            empty: Any = {} if isinstance(item, inspect.StructType) else None
            return {
                key: _checked(empty if each is None else each, item, f"{where}.{key}")
                for key, each in value.items()
            }
        case inspect.StrType() if not isinstance(value, str | list | dict):
            raise ValueError(f"{where.lstrip('.')}: expected text; put the value in quotes")
        case inspect.StructType(fields=fields) if not isinstance(value, dict):
            keys = ", ".join(field.encode_name for field in fields)
            raise ValueError(f"{where.lstrip('.') or 'the top level'}: expected a mapping of {keys}")
        case inspect.StructType(cls, fields) if isinstance(value, dict):
            known = {field.encode_name: field.type for field in fields}
            for key in (key for key in value if key not in known):
                close = difflib.get_close_matches(str(key).lower(), {k.lower() for k in known}, 1)
                hint = [f"did you mean {k}?" for k in known if k.lower() in close] or [
                    f"expected {', '.join(known)}"
                ]
                raise ValueError(f"unknown key {f'{where}.{key}'.lstrip('.')}; {hint[0]}")
            value = {
                k: _checked(each, known[k], f"{where}.{k}") for k, each in value.items() if each is not None
            }
            try:
                msgspec.convert(value, cls, dec_hook=_parse_quantity)
            except msgspec.ValidationError as error:
                raise ValueError(_place_first(str(error), where)) from None
        case inspect.LiteralType(values) if value not in values:
            raise ValueError(
                f"{where.lstrip('.')}: expected {' or '.join(map(str, values))}, got {value!r:.80}"
            )
    return value


def _place_first(message: str, where: str) -> str:
    problem, _, path = message.partition(" - at `$")
    place = (where + path.removesuffix("`")).lstrip(".")
    return f"{place}: {problem}" if place else problem


def _parse_quantity(kind: type, value: object) -> object:
    return _PARSERS[kind](str(value))
