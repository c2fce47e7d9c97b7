"""Everything in surface.yaml still works. `record.py` says how to renew it at a release."""

from dataclasses import dataclass, field
from enum import StrEnum

import click
import pytest
import yaml

from tests.released import operator_surface
from tests.released.comparison import breaks
from tests.released.python_surface import describe, python
from tests.released.record import SURFACE

RELEASED = yaml.safe_load(SURFACE.read_text())


def check(**sections):
    __tracebackhide__ = True
    found = [line for section, present in sections.items() for line in breaks(RELEASED[section], present)]
    assert not found, "\n".join(["what a release made public no longer works:", *found])


def test_the_released_python_api_still_works(control_plane):
    check(python=python(control_plane))


def test_the_released_commands_and_flags_still_work():
    check(commands=operator_surface.commands())


def test_the_released_chart_values_are_still_there():
    check(chart=operator_surface.chart())


def test_a_running_controller_still_has_the_released_metrics_routes_and_json_fields(cluster, controller):
    check(**operator_surface.running(cluster, controller))


# The comparison itself


def changed(old, new):
    return breaks(describe({"x": old}), describe({"x": new}))


@pytest.mark.parametrize(
    ("new", "problems"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: None, []),
        (lambda a=0, b=1, c=2, **more: None, []),
        (lambda a, b=1: None, ["x: the parameter c is gone"]),
        (lambda a, d=0, b=1, *, c=2: None, ["x: the parameter b is no longer at position 1"]),
        (lambda a, *, b=1, c=2: None, ["x: the parameter b is no longer at position 1"]),
        (lambda a, /, b=1, *, c=2: None, ["x: the parameter a can no longer be given by name"]),
        (lambda a, b=5, *, c=2: None, ["x: the default of b was 1, and is now 5"]),
        (lambda a, b=1, *, c: None, ["x: the default of c was 2, and is now missing"]),
        (lambda a, b=1, *, c=2, d: None, ["x: the new parameter d is required"]),
    ],
)
def test_a_signature_may_change_only_in_ways_that_no_caller_notices(new, problems):
    assert changed(lambda a, b=1, *, c=2: None, new) == problems


def test_a_class_may_be_renamed_and_grow_but_not_lose_or_change_a_member():
    @dataclass
    class Old:
        names: list = field(default_factory=list)
        size = 0

        def start(self): ...
        def stop(self): ...

    @dataclass
    class New:
        names: list = field(default_factory=list)
        weight: int = 1
        size = property(len)

        async def start(self): ...

    assert changed(Old, New) == ["x.start: kind was 'method', and is now 'async method'", "x.stop is gone"]


def test_an_enum_may_gain_a_value_but_not_change_one():
    old, new = StrEnum("Old", {"A": "a"}), StrEnum("New", {"A": "A", "B": "B"})
    assert changed(old, new) == ["x.A: value was 'a', and is now 'A'"]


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
        "x: the new parameter --needed is required",
        "x -o: choices lost json",
        "x -o: variable was 'OUTPUT', and is now None",
    ]
