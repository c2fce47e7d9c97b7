"""Markdown tables, as docs/performance.md has them."""

from collections.abc import Iterable, Sequence


def markdown(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(line, [columns, ["---"] * len(columns), *rows]))


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
