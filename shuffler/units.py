"""The quantities that users type: durations, numbers of nodes and addresses."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from typing import Self

_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")


def parse_duration(text: str) -> float:
    """Seconds, from a duration as Kubernetes writes it."""
    if text != "0" and not re.fullmatch(f"(?:{_TERM.pattern})+", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 2m or 1m30s")
    return float(sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(text)))


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 3), 60)
    hours, minutes = divmod(minutes, 60)
    terms = zip((hours, minutes, round(rest, 3)), "hms", strict=True)
    return "".join(f"{amount:g}{unit}" for amount, unit in terms if amount) or "0s"


def format_age(seconds: float) -> str:
    """In its largest unit that gives at least 2, as in kubectl's AGE."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(int(seconds), 0)}s"


def format_time(time: datetime) -> str:
    with suppress(OverflowError, ValueError):  # An annotation can hold a time at the end of the calendar.
        time = time.astimezone(UTC)
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


class _Quantity:
    """Equal if written alike. Not a dataclass, which msgspec would expect to find as a mapping in a file."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}.parse({str(self)!r})"


class Duration(_Quantity):
    """One that is longer than 0."""

    def __init__(self, seconds: float) -> None:
        if seconds <= 0:
            raise ValueError("it must be longer than 0")
        self.seconds = seconds

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(parse_duration(text))

    def __str__(self) -> str:
        return format_duration(self.seconds)


class NodeCount(_Quantity):
    """A number of nodes (`5`), or a percentage of some total (`2%`)."""

    def __init__(self, amount: Fraction, percent: bool) -> None:
        self.amount = amount
        self.percent = percent

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(rf"[0-9]{{1,12}}|{_NUMBER}%", text):
            raise ValueError(f"{text!r} is neither a number of nodes (5) nor a percentage (2%)")
        return cls(Fraction(text.removesuffix("%")), text.endswith("%"))

    def of(self, total: Fraction | int) -> int:
        """A percentage is rounded down."""
        if not self.percent:
            return math.floor(self.amount)
        return self.amount.numerator * total // (100 * self.amount.denominator)

    def __str__(self) -> str:
        return f"{float(self.amount):.15g}{'%' if self.percent else ''}"


@dataclass(frozen=True, slots=True)
class Address:
    host: str  # Empty for every interface.
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.?)*+)):([0-9]{1,5})", text, re.ASCII)
        if not match or int(match[3]) > 65535:
            raise ValueError(f"{text!r} is not an address; write it like 127.0.0.1:8080, [::1]:8080 or :8080")
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
