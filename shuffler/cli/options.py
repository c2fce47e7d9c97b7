"""Flags that more than one command takes, and the types of their values."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from shuffler.api.selector import is_label_key
from shuffler.settings import Settings
from shuffler.units import Address, Duration, NodeCount, format_duration, parse_duration

if TYPE_CHECKING:
    from shuffler.inspection.configuration import Given

_Command = TypeVar("_Command", bound=Callable[..., Any])

DEFAULTS = Settings()
INTERRUPTED = 130  # The exit status after Ctrl-C.

_SCHEDULER_TIMEOUT = "A scheduler that is silent this long loses its nodes."
_REQUIRE_HEARTBEAT = "Do not count a Scheduler that has no heartbeat and no Lease as alive."
SPREAD_BY = "Share out each pool fairly too: a label key, capacity or schedulable. Repeatable."
TOLERANCE = "How far a partition may drift from its share as nodes come and go."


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
SPREAD_KEY = _Parsed("key", _spread_key)


def option(flag: str, text: str, *aliases: str, **attributes: Any) -> Callable[[_Command], _Command]:
    """A flag that can also be given as a SHUFFLER_* variable."""
    variable = "SHUFFLER_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *aliases, help=text, envvar=variable, show_envvar=True, **attributes)


def duration(
    flag: str, text: str, *, zero: bool = False, **attributes: Any
) -> Callable[[_Command], _Command]:
    """A flag for the duration in `Settings` of the same name."""
    default = format_duration(getattr(DEFAULTS, flag.removeprefix("--").replace("-", "_")))
    positive = _Parsed("duration", lambda text: Duration.parse(text).seconds)
    return option(flag, text, default=default, type=DELAY if zero else positive, **attributes)


def cluster(command: _Command) -> _Command:
    command = option("--context", "The kubeconfig context to use.", metavar="NAME")(command)
    text = "Without it: $KUBECONFIG, in-cluster credentials, then ~/.kube/config."
    return option("--kubeconfig", text, metavar="FILE")(command)


def liveness(command: _Command) -> _Command:
    command = option("--require-heartbeat", _REQUIRE_HEARTBEAT, is_flag=True)(command)
    return duration("--scheduler-timeout", _SCHEDULER_TIMEOUT)(command)


def metrics_address(default: str) -> Callable[[_Command], _Command]:
    text = "Where to serve /metrics, /healthz and /readyz."
    return option("--metrics-address", text, default=default, type=ADDRESS)


def logging(command: _Command) -> _Command:
    levels, formats = click.Choice(["debug", "info", "warning", "error"]), click.Choice(["text", "json"])
    command = option("--log-format", "Format of the log, on stderr.", default="text", type=formats)(command)
    return option("--log-level", "Least severity to log.", default="info", type=levels)(command)


def liveness_as_the_leader(command: _Command) -> _Command:
    unless = "It counts only while no leader runs."
    command = option("--require-heartbeat", f"{_REQUIRE_HEARTBEAT} {unless}", is_flag=True)(command)
    shown = f"the controller's, else {format_duration(DEFAULTS.scheduler_timeout)}"
    return duration("--scheduler-timeout", f"{_SCHEDULER_TIMEOUT} {unless}", show_default=shown)(command)


what_if_config = option(
    "--config", "Imagine this policy file. Without it: the policy that the controller runs.", metavar="FILE"
)


def as_the_leader(command: _Command) -> _Command:
    """For a command that follows the leader's policy and flags, but for those that are `given`."""
    command = liveness_as_the_leader(command)
    command = option("--spread-by", f"Imagine this flag. {SPREAD_BY}", multiple=True, type=SPREAD_KEY)(
        command
    )
    return what_if_config(option("--tolerance", f"Imagine this flag. {TOLERANCE}", type=NODE_COUNT)(command))


def given(flags: Mapping[str, Any], registry: Any, **fallbacks: Any) -> "Given":
    """Those that the user has set, on the command line or in the environment."""
    from shuffler.inspection.configuration import Given

    source = click.get_current_context().get_parameter_source
    chosen = {name: value for name, value in flags.items() if source(name) is not ParameterSource.DEFAULT}
    return Given(fallbacks | chosen, registry)


_LEASE_NAMESPACE = "Of the controller's leader Lease. Without it: wherever that is, else the context's."
SHORT_FOR_LEASE_NAMESPACE = ("-n", "--namespace", "leader_elect_namespace")
lease_namespace = option(
    "--leader-elect-namespace", _LEASE_NAMESPACE, *SHORT_FOR_LEASE_NAMESPACE, metavar="NAME"
)
lease_namespace_in_full = option("--leader-elect-namespace", _LEASE_NAMESPACE, metavar="NAME")


def leader_election(command: _Command) -> _Command:
    command = duration("--leader-elect-retry-period", "Time between renewals.")(command)
    text = "How long a leader goes on without renewing its Lease."
    command = duration("--leader-elect-renew-deadline", text)(command)
    text = "How long a standby waits for a silent leader."
    command = duration("--leader-elect-lease-duration", text)(command)
    text = "Of the leader Lease. Without it: the pod's, else the context's."
    return option("--leader-elect-namespace", text, *SHORT_FOR_LEASE_NAMESPACE, metavar="NAME")(command)


output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "wide", "json", "yaml"]),
    default="table",
    help="Format. wide is the table with more detail.",
)


def looking(command: _Command) -> _Command:
    """For a command that runs the planner once, on the cluster or on files."""
    text = "Read kubectl's JSON or YAML, not the cluster: a file, a directory or - for stdin. Repeatable."
    files = click.option("-f", "--filename", "files", multiple=True, metavar="FILE", help=text)
    return files(cluster(as_the_leader(output(command))))
