"""The `shuffler` command. Each subcommand imports what it needs only when it runs."""

import logging
import sys
import traceback
from typing import Any, NoReturn

import click

from shuffler.cli.cleanup import cleanup
from shuffler.cli.completion import complete_file_names, completion
from shuffler.cli.demo import demo
from shuffler.cli.drain import drain
from shuffler.cli.examples import WithExamples
from shuffler.cli.explain import explain
from shuffler.cli.pause import pause, resume
from shuffler.cli.plan import plan
from shuffler.cli.router import router
from shuffler.cli.run import run
from shuffler.cli.scheduler_config import scheduler_config
from shuffler.cli.status import status
from shuffler.cli.version import version, version_option
from shuffler.errors import InputError, ShufflerError

# In the order of `-h`. Each summary fits on its line in a terminal of 80 columns.
_COMMANDS = {
    status: "Show each scheduler's state, nodes and pending pods.",
    explain: "Say why a node has its owner, or why a pod waits.",
    plan: "Show which nodes would move, now or after a change.",
    pause: "Stop nodes from changing their owner.",
    resume: "End a pause.",
    drain: "Take all nodes from a scheduler, to retire it.",
    scheduler_config: "Print the manifests of a kube-scheduler, or of a group.",
    cleanup: "Take the controller's keys off all nodes, to uninstall.",
    run: "Run the controller.",
    router: "Run the webhook that shares out a group's pods.",
    demo: "Show it all at work on a throwaway local cluster.",
    completion: "Print the completion script for bash, zsh or fish.",
    version: "Print the version of this program.",
}

_EXAMPLES = {
    "See the partitions": "{program} status",
    "Find out why a pod waits": "{program} explain pod/NAME -n NAMESPACE",
    "Retire a scheduler, such as a member of a group": "{program} drain NAME",
    "Pause for an upgrade, and then go on": '{program} pause --reason "cluster upgrade"\n{program} resume',
    "See the flags of a command": "{program} plan -h",
}


class _OneLineErrors(WithExamples, click.Group):
    """Exit 2 for wrong usage or bad input, exit 1 for any other failure, and no traceback for either."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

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


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"Error: {' '.join(message.split())}", err=True)
    sys.exit(code)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _unexpected(error: BaseException) -> str:
    logging.getLogger(__name__).debug("Unexpected error", exc_info=error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}: {error}"


def build_command(registry: object = None) -> click.Group:
    """`registry` holds a program's own plugins. Subcommands get it as the context's object."""
    for command, summary in _COMMANDS.items():
        command.short_help = summary
        complete_file_names(command)
    group = _OneLineErrors(
        "shuffler",
        commands=list(_COMMANDS),
        context_settings={"show_default": True, "obj": registry, "help_option_names": ["-h", "--help"]},
        help="Give each of several Kubernetes schedulers a fair partition of the nodes.",
        examples=_EXAMPLES,
    )
    return version_option(group)


main = build_command()
