"""Timelines as text: a few small charts for each act, and a table of them all."""

import math
from collections.abc import Mapping, Sequence

from rich.text import Text

from shuffler.sandbox.demo.timeline import Sample, Timeline

_BLOCKS, _ASCII = "·▁▂▃▄▅▆▇█", "._-=+*#"
_NAME_WIDTH = len("Overcommitted nodes")
_BESIDE_THE_CHART = 36  # And two numbers.


def sparkline(values: Sequence[float], top: float, levels: str) -> str:
    """Only zero gets the first of `levels`, so that a little never looks like nothing."""
    highest = len(levels) - 1
    return "".join(
        levels[min(max(round(value / top * highest), 1), highest) if value else 0] for value in values
    )


def charts(timeline: Timeline, width: int, *, unicode: bool) -> Text:
    """Rates are drawn against the stream's, and Pending pods against all of it, so that acts compare."""
    last, digits = timeline.last, max(len(str(timeline.pods)), 3)
    columns = max(width - _BESIDE_THE_CHART - 2 * digits, 8)
    length = max(math.ceil(last.seconds / columns), 1)
    periods = timeline.periods(length)

    def row(
        name: str, number: float, values: Sequence[float], top: float, colour: str, note: str = ""
    ) -> Text:
        line = sparkline(values, top, _BLOCKS if unicode else _ASCII)
        return Text.assemble(
            (f"   {name:<{_NAME_WIDTH}}  ", colour),
            (f"{number:{digits}.0f}  ", "bold"),
            (line, colour),
            (note and f"  {note}", "dim"),
        )

    rates = [_rate(period[0], period[-1]) for period in periods]
    pending = [max(sample.pending for sample in period[1:] or period) for period in periods]
    over = [period[-1].overcommitted for period in periods]
    rows = [
        row("Pods a second", timeline.pods_a_second, rates, timeline.offered, "cyan", f"{last.seconds:.0f}s"),
        row("Pending pods", last.pending, pending, timeline.pods, "yellow", f"peak {timeline.most_pending}"),
        row("Overcommitted nodes", last.overcommitted, over, max(over), "red" if any(over) else "green"),
    ]
    return Text("\n").join(rows)


def _rate(first: Sample, last: Sample) -> float:
    return (last.bound - first.bound) / (last.seconds - first.seconds) if last.bound > first.bound else 0.0


def comparison(timelines: Mapping[str, Timeline]) -> Text:
    rows: list[tuple[str, ...]] = [("", "Pods", "Pods a", "Longest", "Nodes", "Pods")]
    rows += [("", "bound", "second", "wait", "overcommitted", "evicted")]
    styles = ["dim", "dim"]
    for name, timeline in timelines.items():
        last = timeline.last
        speed = f"{timeline.pods_a_second:.0f} of {timeline.offered:.0f}", f"{last.longest_wait:.1f}s"
        rows.append(
            (name, f"{last.bound} of {timeline.pods}", *speed, str(last.overcommitted), str(last.evicted))
        )
        styles.append("red" if last.overcommitted or last.evicted or last.bound < timeline.pods else "")
    return table(rows, styles)


def table(rows: Sequence[Sequence[str]], styles: Sequence[str]) -> Text:
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return Text("\n").join(
        Text("   " + "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]), style)
        for (name, *cells), style in zip(rows, styles, strict=True)
    )
