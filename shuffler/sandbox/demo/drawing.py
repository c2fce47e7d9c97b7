"""All that the demo prints. It reads as well in a log file, without colour, as on a terminal."""

import contextlib
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from rich.console import Console
from rich.live import Live
from rich.text import Text

from shuffler.api.objects import Node
from shuffler.sandbox.demo.change import Change
from shuffler.sandbox.demo.charts import charts, comparison, table
from shuffler.sandbox.demo.cluster import GPU, RACK, ZONE
from shuffler.sandbox.demo.timeline import Timeline

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue")
_WIDEST_BAR = 48
_BESIDE_THE_BAR = 34


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._log = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)
        self._unicode = self._console.encoding.startswith("utf")
        self._tick, self._kept, self._gained, self._lost = "✓█▒·" if self._unicode else "*#+."
        self._colours: dict[str, str] = {}
        self._steps = 0
        self._bar_width = min(_WIDEST_BAR, max(self._console.width - _BESIDE_THE_BAR, 8))

    @contextlib.contextmanager
    def working(self, what: str) -> Iterator[Callable[[str], None]]:
        """A spinner, or lines on stderr where there is no terminal. Yields a way to change its words."""
        if not self._console.is_terminal:
            self._log.print(f"{what}...")
            yield lambda words: self._log.print(f"{words}...")
            return
        with self._console.status(Text(what), spinner="dots" if self._unicode else "line") as status:
            yield lambda words: status.update(Text(words))

    @contextlib.contextmanager
    def counting_moves(self, waiting: str) -> Iterator[Callable[[int], None]]:
        """Like `working`. The running count shows only on a terminal, since it would flood a log."""
        with self.working(waiting) as progress:
            yield lambda moves: progress(f"Moves so far: {moves}") if self._console.is_terminal else None

    def done(self, what: str) -> None:
        self._console.print(Text.assemble((self._tick, "green"), " ", what), soft_wrap=True)

    def step(self, title: str) -> None:
        self._steps += 1
        self._console.print(f"\n{self._steps}. {title}", style="bold")

    def say(self, words: str, style: str = "") -> None:
        for line in textwrap.wrap(words, max(self._console.width - 3, 20), break_on_hyphens=False):
            self._console.print(f"   {line}", style=style)

    def conclude(self, verdicts: Iterable[tuple[str, str]]) -> None:
        for words, style in verdicts:
            self.say(words, style)

    @contextlib.contextmanager
    def charting(self, timeline: Timeline) -> Iterator[Callable[[], None]]:
        """Yields a way to draw it again. Where there is no terminal, it is drawn only at the end."""

        def drawn() -> Text:
            return charts(timeline, self._console.width, unicode=self._unicode)

        if self._console.is_interactive:
            with Live(drawn(), console=self._console, auto_refresh=False, transient=True) as live:
                yield lambda: live.update(drawn(), refresh=True)
        else:
            self._log.print(f"Creating {timeline.pods} pods, and waiting for them to be bound...")
            yield lambda: None
        self._console.print(drawn())

    def compare(self, timelines: Mapping[str, Timeline]) -> None:
        self._console.print()
        self._console.print(comparison(timelines))

    def bars(self, change: Change) -> None:
        for name in sorted(change.schedulers):
            self._colours.setdefault(name, _COLOURS[len(self._colours) % len(_COLOURS)])
        rows = {name: (change.kept(name), change.size(name), change.lost(name)) for name in self._colours}
        most, digits = max(1, *(size + lost for _, size, lost in rows.values())), len(str(len(change.after)))
        for name, (kept, size, lost) in rows.items():
            colour, net = self._colours[name] if name in change.schedulers else "dim", size - kept - lost
            bar = self._bar(kept / most, size / most, (size + lost) / most, colour)
            self._row(name, colour, f"{size:>{digits}}", bar, f"{net:+{digits + 1}}" if net else "")

    def fullness(
        self, places: Mapping[str, int], earlier: Counter[str | None], new: Counter[str | None]
    ) -> None:
        """The pods on each scheduler's own nodes, against those for which the nodes have room."""
        most = max(places.values())
        legend = f"{self._kept} earlier  " * bool(earlier) + f"{self._gained} new  {self._lost} free"
        self._console.print(f"   Pods on each member's own nodes:  {legend}", style="dim")
        for name, room in places.items():
            pods, colour, digits = earlier[name] + new[name], self._colours[name], len(str(most))
            bar = self._bar(earlier[name] / most, pods / most, room / most, colour)
            self._row(name, colour, f"{pods:>{digits}} of {room:>{digits}}", bar)

    def _bar(self, kept: float, gained: float, lost: float, colour: str) -> Text:
        """Takes where each part ends, as a fraction of the width."""
        width = self._bar_width
        bar = (self._kept * round(kept * width)).ljust(round(gained * width), self._gained)
        rest = self._lost * (round(lost * width) - len(bar))
        return Text.assemble((bar, colour), (rest.ljust(width - len(bar)), "dim"))

    def _row(self, name: str, colour: str, number: str, *rest: Text | str) -> None:
        name = name.ljust(max(map(len, self._colours)))
        self._console.print(Text(f"   {name}", colour), Text(number, "bold"), *rest, sep="  ")

    def partitions(self, change: Change) -> None:
        self.bars(change)
        verdict = f"Moves made: {change.moves}. Fewest possible: {change.fewest}."
        legend = f"{self._kept} kept  {self._gained} gained  {self._lost} lost"
        style = "green" if change.moves == change.fewest else "yellow"
        self._console.print(Text.assemble("   ", (verdict, style), "   ", (legend, "dim")))
        if change.unmade:
            self._console.print(f"   Moves that a plugin has not allowed: {change.unmade}.", style="yellow")
        if unowned := sum(owner not in change.schedulers for owner in change.after.values()):
            self._console.print(f"   Machines without a live owner: {unowned}.", style="yellow")

    def by_label(self, change: Change, nodes: Mapping[str, Node]) -> None:
        """How many nodes with each label's each value a scheduler has, which is where a policy shows."""
        counts = Counter((change.after[name], pair) for name in nodes for pair in nodes[name].labels.items())
        pairs = sorted({pair for _, pair in counts if pair[0] in (ZONE, RACK, GPU)})
        rows = [("", *(value for _, value in pairs))]
        rows += [(name, *(str(counts[name, pair] or "-") for pair in pairs)) for name in self._colours]
        self._console.print()
        self._console.print(table(rows, ["dim", *self._colours.values()]), soft_wrap=True)

    def bookings(self, bound: int, pods: int, overcommitted: int, nodes: int) -> None:
        self._console.print(
            f"   Pods bound: {bound} of {pods}.",
            Text(f"Nodes overcommitted: {overcommitted} of {nodes}.", "red" if overcommitted else "green"),
        )

    def invitation(self, lines: Mapping[str, object]) -> None:
        self._console.print("\nThe cluster stays up until you press Ctrl-C.", style="bold")
        for label, value in lines.items():
            self._console.print(f"   {label + ':':<12}{value}", soft_wrap=True)

    def goodbye(self) -> None:
        self._console.print()
        self.done("Everything is stopped, and the cluster's data is removed")
