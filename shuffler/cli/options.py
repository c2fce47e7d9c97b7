"""Flags that more than one command takes, and the types of their values."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from shuffler.api.selector import is_label_key
from shuffler.settings import DEFAULT_TOLERANCE, Settings
from shuffler.units import Address, Duration, NodeCount, format_duration, parse_duration

_Command = TypeVar("_Command", bound=Callable[..., Any])

DEFAULTS = Settings()


class _Parsed(click.ParamType[Any]):
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        return rv.replace(",", " ").split()

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _spread_key(text: str) -> str:
    if not is_label_key(text):
        raise ValueError(f"{text!r} is neither a label key nor capacity or schedulable")
    return text


def _rate(text: str) -> float:
    try:
        rate = math.inf if text == "unlimited" else float(text)
    except ValueError:
        rate = math.nan
    if not rate > 0:
        raise ValueError(f"{text!r} is neither a positive number nor 'unlimited'")
    return rate


ADDRESS = _Parsed("host:port", Address.parse)
DELAY = _Parsed("duration", parse_duration)
NODE_COUNT = _Parsed("n|n%", NodeCount.parse)
RATE = _Parsed("n|unlimited", _rate)


def option(flag: str, text: str, **attributes: Any) -> Callable[[_Command], _Command]:
    """A flag that can also be given as a SHUFFLER_* variable."""
    variable = "SHUFFLER_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, help=text, envvar=variable, show_envvar=True, **attributes)


def duration(flag: str, text: str, *, zero: bool = False) -> Callable[[_Command], _Command]:
    """A flag for the duration in `Settings` of the same name."""
    default = format_duration(getattr(DEFAULTS, flag.removeprefix("--").replace("-", "_")))
    positive = _Parsed("duration", lambda text: Duration.parse(text).seconds)
    return option(flag, text, default=default, type=DELAY if zero else positive)


def cluster(command: _Command) -> _Command:
    command = option("--context", "The kubeconfig context to use.", metavar="NAME")(command)
    text = "Without it: $KUBECONFIG, in-cluster credentials, then ~/.kube/config."
    return option("--kubeconfig", text, metavar="FILE")(command)


def liveness(command: _Command) -> _Command:
    text = "Do not count a Scheduler that has no heartbeat and no Lease as alive."
    command = option("--require-heartbeat", text, is_flag=True)(command)
    return duration("--scheduler-timeout", "A scheduler that is silent this long loses its nodes.")(command)


def metrics_address(default: str) -> Callable[[_Command], _Command]:
    text = "Where to serve /metrics, /healthz and /readyz."
    return option("--metrics-address", text, default=default, type=ADDRESS)


def logging(command: _Command) -> _Command:
    levels, formats = click.Choice(["debug", "info", "warning", "error"]), click.Choice(["text", "json"])
    command = option("--log-format", "Format of the log, on stderr.", default="text", type=formats)(command)
    return option("--log-level", "Least severity to log.", default="info", type=levels)(command)


config = option("--config", "The policy file. A flag wins over it.", metavar="FILE")


def policy(command: _Command) -> _Command:
    text = "Share out each pool fairly too: a label key, capacity or schedulable. Repeatable."
    command = option("--spread-by", text, multiple=True, type=_Parsed("key", _spread_key))(command)
    text = (
        f"How far a partition may drift from its share as nodes come and go. Without it: {DEFAULT_TOLERANCE}."
    )
    return config(option("--tolerance", text, type=NODE_COUNT)(command))


lease_namespace = option(
    "--leader-elect-namespace", "Of the leader Lease. Without it: wherever that is, else the context's."
)
output = click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", help="Format.")


def looking(command: _Command) -> _Command:
    """For a command that runs the planner once, on the cluster or on files."""
    text = "Read kubectl's JSON or YAML, not the cluster: a file, a directory or - for stdin. Repeatable."
    files = click.option("-f", "--filename", "files", multiple=True, metavar="FILE", help=text)
    return files(cluster(lease_namespace(liveness(policy(output(command))))))
