"""The `shuffler` command. Each subcommand imports what it needs only when it runs."""

import logging
import sys
import traceback
from typing import Any

import click

from shuffler.cli.cleanup import cleanup
from shuffler.cli.demo import demo
from shuffler.cli.drain import drain
from shuffler.cli.explain import explain
from shuffler.cli.pause import pause, resume
from shuffler.cli.plan import plan
from shuffler.cli.router import router
from shuffler.cli.run import run
from shuffler.cli.scheduler_config import scheduler_config
from shuffler.cli.status import status
from shuffler.errors import InputError, ShufflerError


class _OneLineErrors(click.Group):
    """Exit 2 for wrong usage or bad input, exit 1 for any other failure, and no traceback for either."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            message, code = error.format_message(), 2
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            cause = _first_cause(error)
            message = str(cause) if isinstance(cause, ShufflerError) else _unexpected(cause)
            code = 2 if isinstance(cause, InputError) else 1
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
    group = _OneLineErrors(
        "shuffler",
        commands=[run, router, status, plan, explain, pause, resume, drain, cleanup, scheduler_config, demo],
        context_settings={"show_default": True, "obj": registry},
        help="Give each of several Kubernetes schedulers a fair partition of the nodes.",
    )
    return click.version_option(package_name="node-shuffler")(group)


main = build_command()
