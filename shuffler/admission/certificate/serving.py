"""What the router serves now, whichever source it came from."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from shuffler.runtime.timing import WallClock, wall_clock
from shuffler.units import format_time


@dataclass(frozen=True)
class Leaf:
    context: ssl.SSLContext
    fingerprint: str
    expiry: datetime
    origin: str  # Follows "the certificate" in a message.

    @classmethod
    def load(cls, certificate: x509.Certificate, chain: Path, key: Path, origin: str) -> Self:
        """`certificate` is the first in `chain`. Raises OSError unless `key` is its key."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(chain, key, password="")  # Or OpenSSL would ask for one.
        return cls(context, certificate.fingerprint(SHA256()).hex(), certificate.not_valid_after_utc, origin)

    def problem(self, time: datetime) -> str | None:
        if time < self.expiry:
            return None
        return f"the certificate {self.origin} expired at {format_time(self.expiry)}; renew it"


class Certificate:
    def __init__(self, clock: WallClock = wall_clock) -> None:
        self.clock = clock
        self.on_change: Callable[[], None] = lambda: None  # Called once another leaf is served.
        self.obstacle: str | None = None  # Why the source has no leaf that the API server would accept.
        self._leaf: Leaf | None = None

    @property
    def context(self) -> ssl.SSLContext:
        """While there is no leaf, it fails every handshake."""
        return self._leaf.context if self._leaf else ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the leaf's DER, in hex. Empty while there is none."""
        return self._leaf.fingerprint if self._leaf else ""

    @property
    def problem(self) -> str | None:
        if self._leaf is None:
            return "there is no certificate yet" + (f": {self.obstacle}" if self.obstacle else "")
        return self.obstacle or self._leaf.problem(self.clock())

    def expiry_timestamp(self) -> float:
        return self._leaf.expiry.timestamp() if self._leaf else 0

    def serve(self, leaf: Leaf) -> None:
        """For new connections. Those that are open go on as they were."""
        before, self._leaf = self.fingerprint, leaf
        if leaf.fingerprint != before:
            self.on_change()
