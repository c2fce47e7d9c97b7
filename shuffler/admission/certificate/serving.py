"""What the router serves now, whichever source it came from."""

import ssl
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from shuffler.errors import InputError
from shuffler.runtime.timing import WallClock, wall_clock
from shuffler.units import format_time


class Certificate:
    def __init__(self, clock: WallClock = wall_clock) -> None:
        self.clock = clock
        self.on_change: Callable[[], None] = lambda: None  # Called once another leaf is served.
        self.obstacle: str | None = None  # Why the source has no leaf that the API server would accept.
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # With no leaf, it fails every handshake.
        self.fingerprint = ""  # The SHA-256 of the leaf's DER, in hex.
        self.expiry: datetime | None = None
        self._origin = ""  # Follows "the certificate" in a message.

    @property
    def problem(self) -> str | None:
        if self.expiry is None:
            return "there is no certificate yet" + (f": {self.obstacle}" if self.obstacle else "")
        return self.obstacle or self._expired(self._origin, self.expiry)

    def expiry_timestamp(self) -> float:
        return self.expiry.timestamp() if self.expiry else 0

    def serve(self, chain: Path, key: Path, origin: str = "") -> datetime:
        """For new connections, until the time that it returns. A bad or expired pair changes nothing."""
        context, origin = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), origin or str(chain)
        try:
            leaf = x509.load_pem_x509_certificates(chain.read_bytes())[0]
            context.load_cert_chain(chain, key, password="")  # Or OpenSSL would ask for one.
        except OSError:
            raise InputError(f"{key} is not the unencrypted PEM key of {chain}") from None
        except ValueError:
            raise InputError(f"{chain} does not hold a certificate in PEM format") from None
        if problem := self._expired(origin, leaf.not_valid_after_utc):
            raise InputError(problem)
        self.context, self.expiry, self._origin = context, leaf.not_valid_after_utc, origin
        self.fingerprint = leaf.fingerprint(SHA256()).hex()
        self.on_change()
        return self.expiry

    def _expired(self, origin: str, expiry: datetime) -> str | None:
        if self.clock() < expiry:
            return None
        return f"the certificate {origin} expired at {format_time(expiry)}; renew it"
