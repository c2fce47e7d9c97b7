"""Keeps the token and certificates fresh, at the cost of one clock reading per request."""

import asyncio
import base64
import math
import ssl
import time
from dataclasses import dataclass

from shuffler.errors import InputError, ShufflerError
from shuffler.kube.connection.config import ConnectionConfig, read_file, read_pem
from shuffler.kube.connection.provider import Issued, Provider, ProviderError
from shuffler.kube.connection.tls import Trust, tls_context
from shuffler.kube.errors import UnreachableError

PROVIDER_TIMEOUT = 30.0
REREAD_PERIOD = 60.0  # For files, as in client-go.
SHORTEST_PERIOD = 10.0  # Between renewals that no 401 asked for, whatever expiry a provider reports.


@dataclass(frozen=True, slots=True, repr=False)
class Identity:
    """What a request presents to the server."""

    authorization: str | None
    tls: ssl.SSLContext


class Credentials:
    """Renews in the background ahead of expiry, so that a request waits only if nothing valid is at hand."""

    def __init__(self, settings: ConnectionConfig) -> None:
        """Raises `InputError` for a file or certificate that is unusable from the start."""
        self._settings = settings
        self._token = settings.token
        self._tls: dict[tuple[bytes | None, ...], ssl.SSLContext] = {}  # The latest, by its PEMs.
        self._renewal: asyncio.Task[Identity | str] | None = None  # One at a time. Text is why it failed.
        self._identity = self._read(Issued())
        self._renew_at = time.monotonic() + REREAD_PERIOD
        self._expire_at = -math.inf if settings.provider else math.inf

    def current(self) -> Identity | None:
        """None until a provider has answered, and again once its answer has expired."""
        now = time.monotonic()
        if now >= self._renew_at:
            self._start_renewal()
        return self._identity if now < self._expire_at else None

    async def renewed(self, rejected: Identity | None) -> Identity:
        """What to use in place of `rejected`: that same object if the source has nothing newer."""
        if rejected is not None and rejected is not self._identity:
            return self._identity
        # Shielded: a request that gives up must not stop a plugin that others are waiting for.
        outcome = await asyncio.shield(self._start_renewal())
        if isinstance(outcome, str):
            raise UnreachableError(outcome)
        return outcome

    @property
    def renewing(self) -> bool:
        return self._renewal is not None and not self._renewal.done()

    async def close(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    def _start_renewal(self) -> asyncio.Task[Identity | str]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(), name="renew credentials")
        return self._renewal

    async def _renew(self) -> Identity | str:
        try:
            issued = await _ask(self._settings.provider) if self._settings.provider else Issued()
            identity = self._read(issued)
        except ShufflerError as error:
            # What we have may still be good. If it is not, a 401 brings us back here and reports this.
            self._renew_at = time.monotonic() + SHORTEST_PERIOD
            return str(error)
        if identity != self._identity:
            self._identity = identity
        now = time.monotonic()
        if issued.expiry is None:
            self._renew_at, self._expire_at = now + REREAD_PERIOD, math.inf
        else:
            left = issued.expiry - time.time()
            self._renew_at = now + max(SHORTEST_PERIOD, 0.8 * left)
            self._expire_at = now + max(SHORTEST_PERIOD, left)
        return self._identity

    def _read(self, issued: Issued) -> Identity:
        settings, origin = self._settings, self._settings.origin
        authorization = self._checked(issued.authorization) if issued.authorization else self._static()
        pair = issued if issued.certificate else settings
        pems = (
            read_pem(origin, "certificate-authority", settings.authority),
            read_pem(origin, "client-certificate", pair.certificate),
            read_pem(origin, "client-key", pair.key),
        )
        if pems not in self._tls:  # Connections are pooled by context.
            trust = Trust(origin, settings.insecure, check_hostname=settings.check_hostname)
            self._tls = {pems: tls_context(trust, *pems)}
        return Identity(authorization, self._tls[pems])

    def _static(self) -> str | None:
        """The Authorization header that the settings themselves hold."""
        settings = self._settings
        if path := settings.token_file:
            try:
                content = read_file(settings.origin, "token file", path).decode("utf-8-sig", "replace")
                self._token = self._checked(content, f"token file {path}")
            except InputError:
                if settings.token is None:
                    raise
        if self._token is not None:
            return f"Bearer {self._checked(self._token)}"
        basic = settings.basic
        return f"Basic {base64.b64encode(':'.join(basic).encode()).decode()}" if basic else None

    def _checked(self, text: str, subject: str = "the token") -> str:
        text = text.strip()
        if not (text and text.isascii() and text.isprintable()):
            raise InputError(
                f"{self._settings.origin}: {subject} is empty or not one line of ASCII; get a new token"
            )
        return text


async def _ask(provider: Provider) -> Issued:
    try:
        async with asyncio.timeout(PROVIDER_TIMEOUT):
            return await provider.issue()
    except TimeoutError:
        cause = f"no answer in {PROVIDER_TIMEOUT:g}s; {provider.if_silent}"
    except ProviderError as error:
        cause = str(error)
    raise UnreachableError(f"{provider.name} failed: {cause}")
