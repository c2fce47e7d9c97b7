"""Results on stdout. Text from the cluster is shown as text, never as markup or escape sequences."""

import json
from collections.abc import Mapping, Sequence

import click


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def print_table(rows: Sequence[Mapping[str, object]], if_empty: str) -> None:
    """In kubectl's style: plain columns that are never cut or wrapped, for `grep` and `awk`."""
    if not rows:
        click.echo(if_empty)
        return
    lines = [[heading.upper() for heading in rows[0]], *([*map(printable, row.values())] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
