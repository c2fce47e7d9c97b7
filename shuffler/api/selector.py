"""Kubernetes' syntax for names and labels, and its label selector.

A `LabelSelector` that the API server would refuse cannot be constructed.
"""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

# Neither limits the length.
DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(?:\.{DNS_LABEL})*"

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LONGEST_NAME = 253
NODE_NAME = "(name)"  # As the key of a `Match`. No label can have it.
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){DNS_SUBDOMAIN}/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")


def is_object_name(text: str) -> bool:
    return len(text) <= LONGEST_NAME and re.fullmatch(DNS_SUBDOMAIN, text) is not None


def is_namespace_name(text: str) -> bool:
    return len(text) <= 63 and re.fullmatch(DNS_LABEL, text) is not None


def is_label_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    return _VALUE.fullmatch(text) is not None


def _check(key: str, values: tuple[str, ...]) -> None:
    if not is_label_key(key):
        raise ValueError(f"{key!r} is not a label key")
    for value in values:
        if not is_label_value(value):
            raise ValueError(f"{value!r} is not a label value")


class Match(Struct, frozen=True, gc=False):
    """One requirement of a node selector or of a label selector."""

    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, Gt or Lt
    values: tuple[str, ...] = ()


NodeSelector = tuple[tuple[Match, ...], ...]  # Terms, of which a node must meet one in full.


def selects(selector: tuple[Match, ...], labels: Mapping[str, str]) -> bool:
    """For a label selector."""
    return all(
        (labels.get(each.key) in each.values if each.values else each.key in labels)
        == (each.operator in ("In", "Exists"))
        for each in selector
    )


class Requirement(Match, frozen=True):
    """One that a user gives us. The API server has not checked it."""

    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]

    def __post_init__(self) -> None:
        _check(self.key, self.values)
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Struct, frozen=True, rename="camel"):
    """An empty one matches every node."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        for key, value in self.match_labels.items():
            _check(key, (value,))

    @property
    def keys(self) -> set[str]:
        return {*self.match_labels, *(requirement.key for requirement in self.match_expressions)}

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and selects(self.match_expressions, labels)

    def __str__(self) -> str:
        """As `kubectl get -l` takes it."""
        labels = (f"{key}={value}" for key, value in self.match_labels.items())
        return ",".join([*labels, *map(str, self.match_expressions)])
