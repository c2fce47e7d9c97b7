"""One plugin as the framework holds it: with its name, weight and extenders, its failures contained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shuffler.api.objects import Scheduler
from shuffler.plugins.answers import checked, in_words
from shuffler.plugins.calling import Caller
from shuffler.plugins.interface import DECIDING_POINTS, Override, Reads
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
    _caller: Caller = field(init=False)

    def __post_init__(self) -> None:
        self._caller = Caller(self.timeout)

    def has(self, point: str) -> bool:
        return bool(_methods([self.plugin], point) or self._extends(point))

    async def reads(self, schedulers: Mapping[str, Scheduler]) -> list[Reads] | None:
        """What the plugin and its extenders look at, or None unless all of them say."""
        deciding = [self.plugin] if any(_methods([self.plugin], point) for point in DECIDING_POINTS) else []
        deciding += [e for e in self.extenders if any(self._extends(point, [e]) for point in DECIDING_POINTS)]
        try:
            found = [
                checked("reads", (await self._caller.each(method, [(schedulers,)], ("reads", "")))[0], ())
                for method in _methods(deciding, "reads")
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
        answers: dict[int, Any] = {}
        overrides: dict[int, str] = {}

        async def extend(extender: object, hook: str, arguments: dict[int, Sequence[Any]]) -> None:
            for method in _methods([extender], hook):
                results = await self._caller.each(method, list(arguments.values()), (hook, node))
                for index, result in zip(arguments, results, strict=True):
                    if isinstance(result, Override):
                        was = (
                            f'replaced "{in_words(point, answers[index])}"'
                            if index in answers
                            else "answered"
                        )
                        overrides[index] = f"{type(extender).__name__}.{hook} {was}"
                        answers[index] = checked(point, result.result, calls[index])
                    elif result is not None:
                        raise TypeError(f"{hook} returned {result!r:.200}, not None or Override")

        def unanswered() -> dict[int, Sequence[Any]]:
            return {index: arguments for index, arguments in enumerate(calls) if index not in answers}

        for extender in self.extenders:
            await extend(extender, f"before_{point}", unanswered())
        left = unanswered()
        results: list[Any] = [0 if point == "score" else None] * len(left)
        for method in _methods([self.plugin], point):
            results = await self._caller.each(method, list(left.values()), (point, node))
        answers |= {i: checked(point, result, calls[i]) for i, result in zip(left, results, strict=True)}
        for extender in reversed(self.extenders):
            await extend(extender, f"after_{point}", {i: (*call, answers[i]) for i, call in enumerate(calls)})
        return [answers[index] for index in range(len(calls))], overrides

    def _extends(self, point: str, extenders: Sequence[object] | None = None) -> bool:
        return any(_methods(extenders or self.extenders, f"{when}_{point}") for when in ("before", "after"))

    def _failed(self, point: str, node: str, error: Exception) -> str:
        problem = f"{type(error).__name__}: {error}"[:400]
        self.failures += 1
        log.recurring(f"Plugin {self.name} failed", plugin=self.name, point=point, node=node, problem=problem)
        return problem


def _methods(owners: Sequence[object], name: str) -> list[Callable[..., Any]]:
    return [method for owner in owners if callable(method := getattr(owner, name, None))]
