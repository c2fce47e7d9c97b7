"""Finds the name that a user probably meant."""

import difflib
import heapq
from collections.abc import Collection

_MOST_COMPARED = 100  # difflib takes seconds over the names of a large cluster.


def did_you_mean(typed: str, names: Collection[str]) -> str:
    """The end of a sentence, such as `; did you mean batch?`. Empty if no name is near."""
    nearest = _nearest(typed.strip().lower(), names)
    return f"; did you mean {' or '.join(nearest)}?" if nearest else ""


def _nearest(typed: str, names: Collection[str]) -> list[str]:
    """Names that contain `typed`, or else the closest of those that share most pieces with it."""
    if containing := heapq.nsmallest(3, (name for name in names if typed in name.lower())):
        return containing
    typed = typed[:253]
    pieces = {typed[start : start + 3] for start in range(len(typed))}
    likely = heapq.nlargest(
        _MOST_COMPARED,
        names,
        key=lambda name: (sum(map(name.__contains__, pieces)), -abs(len(name) - len(typed)), name),
    )
    close = difflib.get_close_matches(typed, likely, 3, cutoff=0.5)
    ratios = [difflib.SequenceMatcher(a=name, b=typed).ratio() for name in close]
    return [name for name, ratio in zip(close, ratios, strict=True) if ratio == ratios[0]]
