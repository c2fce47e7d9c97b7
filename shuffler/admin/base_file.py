"""Reads the user's KubeSchedulerConfiguration, however it was saved."""

from typing import Any

import click

from shuffler.admin.base_configuration import KIND
from shuffler.errors import InputError
from shuffler.yaml_reader import only_document

_MOST_BYTES = 2**20  # What a ConfigMap holds.


def read_base(path: str) -> dict[str, Any]:
    """`-` is the standard input."""
    try:
        with click.open_file(path, "rb") as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise ValueError("it is larger than 1 MiB")
        if not isinstance(document := only_document(content, KIND), dict):
            raise ValueError(f"it is not a mapping; expected a {KIND}")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    return document
