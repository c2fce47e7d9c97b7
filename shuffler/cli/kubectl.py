"""The two programs that kubectl looks for on PATH, to run `kubectl shuffler` and to complete it."""

import sys

import click

from shuffler.cli import main

_PROGRAM = "kubectl shuffler"
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"  # Cobra's directives.


def run() -> None:
    """`kubectl-shuffler`."""
    main(prog_name=_PROGRAM)


def complete() -> None:
    """`kubectl_complete-shuffler`. It gets the words so far, and completes the last."""
    from click.shell_completion import ShellComplete

    *words, incomplete = sys.argv[1:] or [""]
    items = ShellComplete(main, {}, _PROGRAM, "").get_completions(words, incomplete)
    plain = [item for item in items if item.type == "plain"]
    for item in plain:
        click.echo(f"{item.value}\t{' '.join(item.help.split())}" if item.help else item.value)
    click.echo(_OFFER_NO_FILES if plain == items else _OFFER_FILES)
