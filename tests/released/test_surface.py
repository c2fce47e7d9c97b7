"""Everything in surface.yaml still works. `record.py` says how to renew it at a release.

Of Python, what the docs show is public, and `tests/examples/` runs that.
"""

import click
import yaml

from tests.released import operator_surface
from tests.released.comparison import breaks
from tests.released.record import SURFACE

RELEASED = yaml.safe_load(SURFACE.read_text())


def check(**sections):
    __tracebackhide__ = True
    found = [line for section, present in sections.items() for line in breaks(RELEASED[section], present)]
    assert not found, "\n".join(["what a release made public no longer works:", *found])


def test_the_released_commands_and_flags_still_work():
    check(commands=operator_surface.commands())


def test_the_released_chart_values_are_still_there():
    check(chart=operator_surface.chart())


def test_the_running_servers_still_have_the_released_metrics_routes_and_json_fields(cluster, controller):
    check(**operator_surface.running(cluster, controller))


# The comparison itself


def test_a_command_may_gain_an_optional_flag_but_not_a_required_one_or_lose_a_choice():
    def command(*options):
        return operator_surface.commands(click.Command("x", params=list(options)), "x")

    old = command(click.Option(["-o"], type=click.Choice(["table", "json"]), envvar="OUTPUT"))
    new = command(
        click.Option(["-o"], type=click.Choice(["table", "yaml"])),
        click.Option(["--optional"]),
        click.Option(["--needed"], required=True),
    )
    assert breaks(old, new) == [
        "x: usage was '', and is now '--needed'",
        "x -o: choices lost json",
        "x -o: variable was 'OUTPUT', and is now None",
    ]
