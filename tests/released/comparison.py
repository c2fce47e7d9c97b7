"""What "everything recorded still works" means.

A surface maps the name of each thing to facts about it. A fact that is a list may grow, and any other must
stay as it is. New things and new facts are free.
"""


def breaks(recorded, present):
    """One line for each thing that no longer works."""
    found = []
    for name, facts in recorded.items():
        if name not in present:
            found.append(f"{name} is gone")
            continue
        for fact, old in facts.items():
            new = present[name].get(fact)
            if isinstance(old, list):
                found += [f"{name}: {fact} lost {item}" for item in old if item not in (new or ())]
            elif new != old:
                found.append(f"{name}: {fact} was {old!r}, and is now {new!r}")
    return found
