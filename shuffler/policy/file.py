"""Reads a policy file, however it was saved, or says in one line what is wrong with it."""

import difflib
import json
import re
from pathlib import Path
from typing import Any, cast

import msgspec
import yaml
from msgspec import inspect

from shuffler.errors import InputError
from shuffler.policy.schema import PolicyFile
from shuffler.text import decode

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


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML lets out all sorts of errors when a value does not fit its tag, as in `!!bool maybe`."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            problem = f"this is not a valid {node.tag.rpartition(':')[2]}; put it in quotes if it is text"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """PyYAML would silently drop the first value of a key that is given twice."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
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
        return cast(PolicyFile, _converted(_load(text), inspect.type_info(PolicyFile), ""))
    except yaml.MarkedYAMLError as error:
        problem = _with_line(error, text)
    except yaml.reader.ReaderError as error:
        problem = f"it holds the control character U+{error.character:04X}"
    except RecursionError:
        problem = "with its aliases expanded it is nested too deep"
    except ValueError as error:
        problem = str(error)
    if len(problem) > _LONGEST_MESSAGE:
        problem = f"{problem[: _LONGEST_MESSAGE // 2]}...{problem[-_LONGEST_MESSAGE // 2 :]}"
    one_line = "".join(each if each.isprintable() else repr(each)[1:-1] for each in problem)
    raise InputError(f"policy file {path}: {one_line}")


def _with_line(error: yaml.MarkedYAMLError, text: str) -> str:
    """The line is not quoted, since it may hold a private key."""
    line = error.problem_mark.line if error.problem_mark else 0
    before = "\n".join(text.splitlines()[max(line - 1, 0) : line + 1])
    hint = next((f"; {hint}" for slip, hint in _SLIPS.items() if re.search(slip, before, re.MULTILINE)), "")
    return f"line {line + 1}: {error.problem}{hint}"


def _load(text: str) -> object:
    if text.lstrip().startswith("{"):  # libyaml refuses some of JSON's tabs, and its surrogate pairs.
        text = text.replace("\t", " ")
        text = re.sub(r"\\u[dD][89abAB]\w\w\\u\w{4}", lambda pair: json.loads(f'"{pair[0]}"'), text)
    _measure(text)
    documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    if len(documents) != 1:
        raise ValueError(f"it holds {len(documents) or 'no'} documents; expected one ShufflerConfiguration")
    return documents[0]


def _measure(text: str) -> None:
    """PyYAML sets no limit on aliases. Count the values that they stand for, without expanding them."""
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


def _converted(value: Any, shape: inspect.Type, place: str) -> Any:
    """Converts from the inside out, since msgspec's own paths leave out a mapping's keys, such as names."""
    match shape, value:
        case inspect.UnionType(types), _:
            return _converted(value, types[0], place)
        case inspect.VarTupleType(item), list():
            return [_converted(each, item, f"{place}[{index}]") for index, each in enumerate(value)]
        case inspect.DictType(_, item), dict():
            empty: Any = {} if isinstance(item, inspect.StructType) else None
            return {k: _converted(empty if v is None else v, item, f"{place}.{k}") for k, v in value.items()}
        case inspect.StructType() as struct, _:
            return _struct(value, struct, place)
        case inspect.StrType(), _ if not isinstance(value, str | list | dict):
            raise ValueError(f"{place}: expected text; put the value in quotes")
        case inspect.LiteralType(values), _ if value not in values:
            raise ValueError(f"{place}: expected {' or '.join(map(str, values))}, got {value!r:.80}")
    return value


def _struct(value: object, shape: inspect.StructType, place: str) -> object:
    """`forbid_unknown_fields` would suggest no key, and would bind the Schedulers in the cluster too."""
    known = {field.encode_name: field.type for field in shape.fields}
    if not isinstance(value, dict):
        raise ValueError(f"{place or 'the top level'}: expected a mapping of {', '.join(known)}")
    prefix = f"{place}." if place else ""
    if unknown := [str(key) for key in value if key not in known]:
        spelling = {key.lower(): key for key in known}
        close = difflib.get_close_matches(unknown[0].lower(), spelling, 1)
        hint = f"did you mean {spelling[close[0]]}?" if close else f"expected {', '.join(known)}"
        raise ValueError(f"unknown key {prefix}{unknown[0]}; {hint}")
    given = {k: _converted(v, known[k], prefix + k) for k, v in value.items() if v is not None}
    try:
        return msgspec.convert(given, shape.cls, dec_hook=lambda quantity, raw: quantity.parse(str(raw)))
    except msgspec.ValidationError as error:
        problem, *path = str(error).rsplit(" - at `$", 1)
        place = (place + "".join(path).removesuffix("`")).lstrip(".")
        raise ValueError(f"{place}: {problem}" if place else problem) from None
