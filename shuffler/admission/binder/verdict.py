"""The answers to a bind."""

from enum import StrEnum

from msgspec import Struct


class Result(StrEnum):
    ADMITTED = "admitted"
    UNREADABLE = "unreadable"  # Admitted, on as much of the pod as we could read.
    UNGUARDED = "unguarded"  # Admitted without a leader.
    NO_LEADER = "no_leader"
    # The rules that refuse.
    GROUP = "group"
    REQUESTS = "requests"
    PORTS = "ports"
    HELD = "held"
    ANTI_AFFINITY = "anti_affinity"
    AFFINITY = "affinity"
    SPREAD = "spread"
    CLAIM = "claim"
    ATTACH_LIMIT = "attach_limit"


class Verdict(Struct, frozen=True, gc=False):
    result: Result
    reason: str = ""  # Only a refusal has one.
