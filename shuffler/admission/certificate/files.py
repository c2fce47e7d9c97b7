"""The certificate of `--cert-dir`. Its files are compared by content, which notices a symlink swap too."""

import asyncio
from pathlib import Path

from cryptography import x509

from shuffler.admission.certificate.serving import Certificate, Leaf
from shuffler.errors import InputError
from shuffler.runtime.logs import Log
from shuffler.units import format_time

log = Log(__name__)

_POLL = 1.0


class CertificateFiles:
    """Raises InputError if it is missing, bad or expired at the start. Later, the last good one stays."""

    def __init__(self, certificate: Certificate, directory: Path) -> None:
        self._certificate = certificate
        self._chain, self._key = directory / "tls.crt", directory / "tls.key"
        self._content: tuple[bytes, bytes] | None = None
        if leaf := self._read():
            certificate.serve(leaf)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            try:
                await self.reload()
            except InputError as error:
                log.recurring("Keeping the last good certificate", problem=str(error))
            if problem := self._certificate.problem:
                log.recurring("The API server will refuse our certificate", problem=problem)

    async def reload(self) -> None:
        if leaf := await asyncio.to_thread(self._read):
            self._certificate.serve(leaf)
            log.info("Reloaded the certificate", expires=format_time(leaf.expiry))

    def _read(self) -> Leaf | None:
        """None if the files have not changed."""
        try:
            content = self._chain.read_bytes(), self._key.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}; see --cert-dir") from None
        if content == self._content:
            return None
        try:
            first = x509.load_pem_x509_certificates(content[0])[0]
        except ValueError:
            raise InputError(f"{self._chain} does not hold a certificate in PEM format") from None
        try:
            leaf = Leaf.load(first, self._chain, self._key, origin=str(self._chain))
        except OSError:
            raise InputError(f"{self._key} is not the unencrypted PEM key of {self._chain}") from None
        if problem := leaf.problem(self._certificate.clock()):
            raise InputError(problem)
        self._content = content
        return leaf
