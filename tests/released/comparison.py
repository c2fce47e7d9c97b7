"""What "everything recorded still works" means.

A surface maps the name of each thing to facts about it. A fact that is a list may grow, `call` may change
in ways that no caller notices, and any other fact must stay as it is. New things and new facts are free.
"""

from typing import NamedTuple


def breaks(recorded, present):
    """One line for each thing that no longer works."""
    found = []
    for name, facts in recorded.items():
        if name not in present:
            found.append(f"{name} is gone")
            continue
        for fact, old in facts.items():
            new = present[name].get(fact)
            if fact == "call" and new is not None:
                found += [f"{name}: {problem}" for problem in _broken_calls(_parse(old), _parse(new))]
            elif isinstance(old, list):
                found += [f"{name}: {fact} lost {item}" for item in old if item not in (new or ())]
            elif new != old:
                found.append(f"{name}: {fact} was {old!r}, and is now {new!r}")
    return found


class _Parameter(NamedTuple):
    position: int | None  # None: by keyword only.
    by_keyword: bool
    default: str  # Empty if it is required.


def _parse(call):
    """`call` is a signature as Python writes it, cut at the commas, with `*args` and `**kwargs` so named."""
    parameters, position = {}, 0
    for index, text in enumerate(call):
        name, _, default = text.partition("=")
        if name not in ("/", "*"):
            by_keyword = "/" not in call[index:]
            parameters[name] = _Parameter(None if name == "**kwargs" else position, by_keyword, default)
        if name != "/":
            position = None if position is None or name.startswith("*") else position + 1
    return parameters


def _broken_calls(old, new):
    for name, before in old.items():
        if (after := new.get(name)) is None:
            yield f"the parameter {name} is gone"
        elif before.position not in (None, after.position):
            yield f"the parameter {name} is no longer at position {before.position}"
        elif before.by_keyword and not after.by_keyword:
            yield f"the parameter {name} can no longer be given by name"
        elif before.default not in ("", after.default):
            yield f"the default of {name} was {before.default}, and is now {after.default or 'missing'}"
    for name, after in new.items():
        if name not in old and not after.default and not name.startswith("*"):
            yield f"the new parameter {name} is required"
