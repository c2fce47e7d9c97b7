"""Short YAML that stands for a great deal."""


def levels_of_aliases(first, level, count):
    """The keys and anchors a0 to a`count`. In `level`, each @ is an alias of the one before."""
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {level.replace('@', f'*a{n}')}\n" for n in range(count)
    )
