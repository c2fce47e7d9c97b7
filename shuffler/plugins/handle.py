"""One plugin as the framework holds it: with its name, weight and extenders, its failures contained."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shuffler.api.objects import Scheduler
from shuffler.plugins.answers import checked, in_words
from shuffler.plugins.calling import Caller
from shuffler.plugins.interface import DECIDING_POINTS, POINTS, Override, Reads
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import NEVER

log = Log(__name__)

DEFAULT_TIMEOUT = 5.0


class PluginError(Exception):
    """A plugin raised, hung or returned nonsense. It has been logged and counted."""


class Step(NamedTuple):
    """One line of a decision's trace."""

    plugin: str
    point: str
    scheduler: str | None  # None if the answer is about the node alone.
    verdict: str
    score: int | None = None  # Normalised and weighted. `verdict` holds the raw one.
    override: str | None = None  # What an extender changed.
    failed: bool = False


@dataclass(eq=False)
class Handle:
    name: str
    plugin: object
    extenders: Sequence[object] = ()
    weight: int = 1
    timeout: float | None = DEFAULT_TIMEOUT
    ignore_failure: bool = False  # Decide without this plugin when it fails.
    expiry: Callable[[], float] = lambda: NEVER  # When the answers that it gives now must be asked again.
    failures: int = 0

    def __post_init__(self) -> None:
        self._caller = Caller(self.timeout)
        self._methods = {point: list(self._find(point)) for point in POINTS}

    def _find(self, point: str) -> Iterator[tuple[object, str]]:
        """The methods to call at a point, in order, each as its owner and its name."""
        before = ((extender, f"before_{point}") for extender in self.extenders)
        after = ((extender, f"after_{point}") for extender in reversed(self.extenders))
        return (each for each in (*before, (self.plugin, point), *after) if callable(getattr(*each, None)))

    def has(self, *points: str) -> bool:
        """Any of them."""
        return any(self._methods[point] for point in points)

    async def reads(self, schedulers: Mapping[str, Scheduler]) -> list[Reads] | None:
        """What the plugin and its extenders look at, or None unless all of them say."""
        deciding = {id(owner): owner for point in DECIDING_POINTS for owner, _ in self._methods[point]}
        try:
            found = [
                checked("reads", (await self._caller.each(method, [(schedulers,)], ("reads", "")))[0], ())
                for owner in deciding.values()
                if callable(method := getattr(owner, "reads", None))
            ]
        except Exception as error:
            self._failed("reads", "", error)
            return None
        return found if len(found) == len(deciding) and None not in found else None

    async def ask(self, point: str, calls: Sequence[Sequence[Any]], trace: list[Step]) -> list[Any] | None:
        """The checked answers to calls that each begin with the same node. None if a failure is ignored."""
        node = calls[0][0].name
        try:
            answers, overrides = await self._extended(point, calls, node)
        except Exception as error:
            problem = self._failed(point, node, error)
            verdict = f"failed{', ignored' * self.ignore_failure}: {problem}"
            trace.append(Step(self.name, point, None, verdict, failed=True))
            if self.ignore_failure:
                return None
            raise PluginError(f"plugin {self.name} failed in {point}: {problem}") from None
        for index, arguments in enumerate(calls):
            scheduler = arguments[-1].name if isinstance(arguments[-1], Scheduler) else None
            verdict = in_words(point, answers[index])
            trace.append(Step(self.name, point, scheduler, verdict, override=overrides.get(index)))
        return answers

    async def _extended(
        self, point: str, calls: Sequence[Sequence[Any]], node: str
    ) -> tuple[list[Any], dict[int, str]]:
        """The answers, and by index what an extender did to each."""
        answers, overrides = dict[int, Any](), dict[int, str]()
        default = 0 if point == "score" else None  # Of a plugin that lacks the method.
        for owner, name in self._methods[point]:
            if name.startswith("after_"):
                due = {i: (*call, answers.setdefault(i, default)) for i, call in enumerate(calls)}
            else:
                due = {i: tuple(call) for i, call in enumerate(calls) if i not in answers}
            results = await self._caller.each(getattr(owner, name), list(due.values()), (name, node))
            for i, result in zip(due, results, strict=True):
                if name == point:
                    answers[i] = checked(point, result, calls[i])
                elif isinstance(result, Override):
                    was = f'replaced "{in_words(point, answers[i])}"' if i in answers else "answered"
                    overrides[i] = f"{type(owner).__name__}.{name} {was}"
                    answers[i] = checked(point, result.result, calls[i])
                elif result is not None:
                    raise TypeError(f"{name} returned {result!r:.200}, not None or Override")
        return [answers.get(i, default) for i in range(len(calls))], overrides

    def _failed(self, point: str, node: str, error: Exception) -> str:
        problem = f"{type(error).__name__}: {error}"[:400]
        self.failures += 1
        log.recurring(f"Plugin {self.name} failed", plugin=self.name, point=point, node=node, problem=problem)
        return problem
