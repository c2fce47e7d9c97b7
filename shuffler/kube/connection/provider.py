"""Credentials that have to be asked for: from an exec plugin, an OIDC issuer or a program's own hook."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from shuffler.errors import ShufflerError

# Inline, or in a file that may be replaced while we run.
Pem = bytes | Path


@dataclass(frozen=True, slots=True, repr=False)
class Issued:
    authorization: str | None = None  # The header's value.
    certificate: Pem | None = None
    key: Pem | None = None
    expiry: float | None = None  # Unix time, or `math.inf`. None if the provider must be asked now and then.


class ProviderError(ShufflerError):
    """Why a provider has nothing to give, and what to do about it. It quotes no secret."""


class Provider(Protocol):
    name: str  # For messages: "credential plugin 'aws'".
    if_silent: str  # What to do if it does not answer in time.

    async def issue(self) -> Issued:
        """Raises `ProviderError`. Calls come one at a time, and one that takes too long is cancelled."""


def one_line(text: str) -> str:
    """Another program's message, with nothing in it that could steer a terminal."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
