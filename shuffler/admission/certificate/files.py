"""The certificate of `--cert-dir`. Its files are compared by content, which notices a symlink swap too."""

import asyncio
from pathlib import Path

from shuffler.admission.certificate.serving import Certificate
from shuffler.errors import InputError
from shuffler.runtime.logs import Log
from shuffler.units import format_time

log = Log(__name__)

_POLL = 1.0


class CertificateFiles:
    """Raises InputError if it is missing, bad or expired at the start. Later, the last good one stays."""

    def __init__(self, certificate: Certificate, directory: Path) -> None:
        self._certificate, self._paths = certificate, (directory / "tls.crt", directory / "tls.key")
        self._content = self._read()
        certificate.serve(*self._paths)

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
        if (content := await asyncio.to_thread(self._read)) != self._content:
            expiry = self._certificate.serve(*self._paths)
            self._content = content
            log.info("Reloaded the certificate", expires=format_time(expiry))

    def _read(self) -> list[bytes]:
        try:
            return [path.read_bytes() for path in self._paths]
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}; see --cert-dir") from None
