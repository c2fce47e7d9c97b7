"""The `shuffler` command. A subcommand's module is imported only when it is called."""

import logging
import sys
import traceback
from importlib import import_module
from typing import Any, NoReturn

import click

from shuffler.cli.examples import WithExamples
from shuffler.cli.output import echo
from shuffler.cli.version import version_option
from shuffler.errors import InputError, ShufflerError

# In the order of `-h`. Each summary fits on its line in a terminal of 80 columns.
_COMMANDS = {
    "status": "Show each scheduler's state, nodes and pending pods.",
    "explain": "Say why a node has its owner, or why a pod waits.",
    "plan": "Show which nodes would move, now or after a change.",
    "pause": "Stop nodes from changing their owner.",
    "resume": "End a pause.",
    "drain": "Take all nodes from a scheduler, to retire it.",
    "advise": "Say what limits a kube-scheduler, and what would help.",
    "scheduler-config": "Print the manifests of a kube-scheduler, or of a group.",
    "cleanup": "Take the controller's keys off all nodes, to uninstall.",
    "run": "Run the controller.",
    "router": "Run the webhook that shares out a group's pods.",
    "demo": "Show it all at work on a throwaway local cluster.",
    "completion": "Print the completion script for bash, zsh or fish.",
    "version": "Print the version of this program.",
}

_EXAMPLES = {
    "See the partitions": "{program} status",
    "Find out why a pod waits": "{program} explain pod/NAME -n NAMESPACE",
    "Retire a scheduler": "{program} drain NAME",
    "Pause for an upgrade, and then go on": '{program} pause --reason "cluster upgrade"\n{program} resume',
    "See the flags of a command": "{program} plan -h",
}

_FILE_NAME = click.Path(readable=False)  # It checks nothing, since each reader has its own messages.


class _OneLineErrors(WithExamples, click.Group):
    """Exit 2 for wrong usage or bad input, exit 1 for any other failure, and no traceback for either."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name in _COMMANDS else listed, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # kubectl takes `--context` and `-n` here too.
            _fail(
                f"{error.format_message()} A command's flags go after its name: see `{ctx.info_name} -h`.", 2
            )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _fail(error.format_message(), 2)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            cause = _first_cause(error)
            message = str(cause) if isinstance(cause, ShufflerError) else _unexpected(cause)
            _fail(message, 2 if isinstance(cause, InputError) else 1)


def load_command(name: str) -> click.Command:
    """The group holds only each command's name and summary, which is enough to list it."""
    function = name.replace("-", "_")
    module = import_module(f"{__name__}.{'pause' if name == 'resume' else function}")
    command: click.Command = getattr(module, function)
    for parameter in command.params:
        if parameter.metavar == "FILE":  # With our script installed, a shell offers files only where asked.
            parameter.type = _FILE_NAME
    return command


def _fail(message: str, code: int) -> NoReturn:
    echo(f"Error: {' '.join(message.split())}", err=True)
    sys.exit(code)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _unexpected(error: BaseException) -> str:
    logging.getLogger(__name__).debug("Unexpected error", exc_info=error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}: {error}"


def build_command(registry: object = None) -> click.Group:
    """`registry` holds a program's own plugins. Subcommands get it as the context's object."""
    group = _OneLineErrors(
        "shuffler",
        commands=[click.Command(name, short_help=summary) for name, summary in _COMMANDS.items()],
        context_settings={"show_default": True, "obj": registry, "help_option_names": ["-h", "--help"]},
        help="Give each of several Kubernetes schedulers a fair partition of the nodes.",
        examples=_EXAMPLES,
    )
    return version_option(group)


main = build_command()
