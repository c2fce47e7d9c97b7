"""The serving certificate. Its files are compared by content, which also notices a Secret's symlink swap."""

import asyncio
import ssl
from datetime import datetime
from pathlib import Path

from cryptography import x509

from shuffler.errors import InputError
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import WallClock, wall_clock
from shuffler.units import format_time

log = Log(__name__)

_POLL = 1.0


class Certificate:
    """Raises InputError if it is missing, bad or expired at the start. Later, the last good one stays."""

    context: ssl.SSLContext
    expiry: datetime

    def __init__(self, directory: Path, clock: WallClock = wall_clock) -> None:
        self._chain, self._key = directory / "tls.crt", directory / "tls.key"
        self._clock = clock
        self._content = b"", b""
        self.reload()

    @property
    def problem(self) -> str | None:
        return self._expired(self.expiry)

    def expiry_timestamp(self) -> float:
        return self.expiry.timestamp()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            try:
                if await asyncio.to_thread(self.reload):
                    log.info("Reloaded the certificate", expires=format_time(self.expiry))
            except InputError as error:
                log.recurring("Keeping the last good certificate", problem=str(error))
            if problem := self.problem:
                log.recurring("The API server will refuse our certificate", problem=problem)

    def reload(self) -> bool:
        """False if the files have not changed."""
        try:
            content = self._chain.read_bytes(), self._key.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}; see --cert-dir") from None
        if content == self._content and any(content):
            return False
        try:
            expiry = x509.load_pem_x509_certificates(content[0])[0].not_valid_after_utc
        except ValueError:
            raise InputError(f"{self._chain} does not hold a certificate in PEM format") from None
        if problem := self._expired(expiry):
            raise InputError(problem)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self._chain, self._key, password="")  # Or OpenSSL would ask for one.
        except OSError:
            raise InputError(f"{self._key} is not the unencrypted PEM key of {self._chain}") from None
        self._content, self.context, self.expiry = content, context, expiry
        return True

    def _expired(self, expiry: datetime) -> str | None:
        if self._clock() < expiry:
            return None
        return f"the certificate {self._chain} expired at {format_time(expiry)}; renew it"
