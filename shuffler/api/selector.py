"""Kubernetes' syntax for names and labels, and its label selector.

A selector that the API server would refuse cannot be constructed.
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


class Requirement(Struct, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check(self.key, self.values)
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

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
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        """As `kubectl get -l` takes it."""
        labels = (f"{key}={value}" for key, value in self.match_labels.items())
        return ",".join([*labels, *map(str, self.match_expressions)])
