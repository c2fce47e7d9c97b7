"""Checks what a plugin has returned, so that nonsense is a failure rather than a verdict."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from shuffler.plugins.interface import Assign, Hold, LeaveAlone, Only, Reads, Refuse

EMPTY_TEXT = '""'  # How the empty string is written in a trace and in the name of a pool.
_LONGEST_HOLD = 900
_EXPECTED = {
    "reads": "Reads with collections of keys, or None",
    "pre_filter": "None, LeaveAlone, or Assign or Only with names of schedulers",
    "pool": "a string or None",
    "filter": "None, a bool or Refuse",
    "score": "a finite number",
    "select": "None, or names from among the candidates",
    "reserve": "None, a bool or Refuse",
    "permit": f"None, a bool, Refuse, or Hold for at most {_LONGEST_HOLD} s",
}


def checked(point: str, answer: Any, arguments: Sequence[Any]) -> Any:
    """The answer in its one normal form: no objection is None, and False is a `Refuse`."""
    match point, answer:
        case _ if point not in _EXPECTED:
            return None
        case "score", int() | float() if not isinstance(answer, bool) and math.isfinite(answer):
            return answer
        case _, None if point != "score":
            return None
        case "filter" | "reserve" | "permit", bool():
            return None if answer else Refuse("refused")
        case (
            ("filter" | "reserve" | "permit", Refuse(str()))
            | ("pool", str())
            | ("pre_filter", LeaveAlone(str()))
        ):
            return answer
        case "permit", Hold(str(), int() | float()) if 0 <= answer.timeout <= _LONGEST_HOLD:
            return answer
        case "pre_filter", Assign(str(name), str()) if name in arguments[1]:
            return answer
        case "pre_filter", Only(names, str()) if _are_strings(names) and all(
            n in arguments[1] for n in names
        ):
            return answer
        case "reads", Reads(labels, annotations) if _are_strings(labels) and _are_strings(annotations):
            return answer
        case "select", _ if _are_strings(answer) and set(answer) <= {c.scheduler.name for c in arguments[1]}:
            return frozenset(answer)
    raise TypeError(f"it returned {answer!r:.200}, not {_EXPECTED[point]}")


def in_words(point: str, answer: Any) -> str:
    match answer:
        case None:
            return "-" if point in ("pool", "score") else "ok"
        case Refuse(reason):
            return f"no: {reason}"
        case Hold(reason):
            return f"hold: {reason}"
        case LeaveAlone(reason):
            return f"leave alone: {reason}"
        case Assign(scheduler, reason):
            return f"{scheduler}: {reason}"
        case Only(names) | (frozenset() as names):
            return f"only {', '.join(sorted(names))}" if names else "nobody"
    return str(answer) or EMPTY_TEXT


def _are_strings(names: object) -> bool:
    return (
        isinstance(names, Collection)
        and not isinstance(names, str)
        and all(isinstance(n, str) for n in names)
    )
