"""Reads the user's KubeSchedulerConfiguration, however it was saved."""

import sys
from pathlib import Path
from typing import Any

from shuffler.admin.base_configuration import KIND
from shuffler.errors import InputError
from shuffler.text import decode
from shuffler.yaml_reader import read_yaml

_MOST_BYTES = 2**20  # What a ConfigMap holds.


def read_base(path: str) -> dict[str, Any]:
    """`-` is the standard input."""
    try:
        if path == "-":
            return _parse(sys.stdin.buffer.read(_MOST_BYTES + 1))
        with Path(path).open("rb") as file:
            return _parse(file.read(_MOST_BYTES + 1))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def _parse(content: bytes) -> dict[str, Any]:
    if len(content) > _MOST_BYTES:
        raise ValueError("it is larger than 1 MiB")
    documents = [part.value for part in read_yaml(decode(content)) if part.value is not None]
    if len(documents) != 1:
        raise ValueError(f"it holds {len(documents) or 'no'} documents; expected one {KIND}")
    if not isinstance(document := documents[0], dict):
        raise ValueError(f"it is not a mapping; expected a {KIND}")
    return document
