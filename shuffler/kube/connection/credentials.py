"""Keeps the token and certificates fresh, at the cost of one clock reading per request."""

import asyncio
import base64
import math
import ssl
import time
from dataclasses import dataclass, replace
from pathlib import Path

from shuffler.errors import InputError, ShufflerError
from shuffler.kube.connection.config import ConnectionConfig, Pem
from shuffler.kube.connection.plugin import Issued, run_plugin
from shuffler.kube.connection.tls import Trust, tls_context
from shuffler.kube.errors import UnreachableError

REREAD_PERIOD = 60.0  # For files, as in client-go.
SHORTEST_PERIOD = 10.0  # Between renewals that no 401 asked for, whatever expiry a plugin reports.


@dataclass(frozen=True, slots=True, repr=False)
class Identity:
    """What a request presents to the server."""

    authorization: str | None
    tls: ssl.SSLContext


class Credentials:
    """Renews in the background ahead of expiry, so that requests wait only at the start or after a 401."""

    def __init__(self, settings: ConnectionConfig) -> None:
        """Raises `InputError` for a file or certificate that is unusable from the start."""
        self._settings = settings
        self._plugin = settings.plugin
        self._pems: tuple[bytes | None, ...] = ()
        self._renewal: asyncio.Task[str | None] | None = None  # One at a time. Its result is why it failed.
        self._renew_at = time.monotonic() + REREAD_PERIOD
        self._identity: Identity | None = None
        identity = self._read(Issued())
        if self._plugin is None:
            self._identity = identity

    def current(self) -> Identity | None:
        """None until a plugin has answered for the first time."""
        if time.monotonic() >= self._renew_at:
            self._start_renewal()
        return self._identity

    async def renewed(self, rejected: Identity | None) -> Identity:
        """What to use in place of `rejected`: that same object if the source has nothing newer."""
        if self._identity is rejected:
            # Shielded: a request that gives up must not stop a plugin that others are waiting for.
            failure = await asyncio.shield(self._start_renewal())
            if failure:
                raise UnreachableError(failure)
        assert self._identity is not None
        return self._identity

    @property
    def renewing(self) -> bool:
        return self._renewal is not None and not self._renewal.done()

    async def close(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    def _start_renewal(self) -> asyncio.Task[str | None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(), name="renew credentials")
        return self._renewal

    async def _renew(self) -> str | None:
        try:
            issued = await run_plugin(self._plugin) if self._plugin else Issued()
            identity = self._read(issued)
        except ShufflerError as error:
            # What we have may still be good. If it is not, a 401 brings us back here and reports this.
            self._renew_at = time.monotonic() + SHORTEST_PERIOD
            return str(error)
        if self._plugin and issued.oidc:
            self._plugin = replace(self._plugin, request={"oidc": issued.oidc})
        if identity != self._identity:
            self._identity = identity
        self._renew_at = time.monotonic() + self._period(issued)
        return None

    def _period(self, issued: Issued) -> float:
        if issued.expiration_timestamp is None:
            return math.inf if self._plugin else REREAD_PERIOD
        return max(SHORTEST_PERIOD, 0.8 * (issued.expiration_timestamp.timestamp() - time.time()))

    def _read(self, issued: Issued) -> Identity:
        settings = self._settings
        authorization = self._authorization(issued.token or settings.token)
        certificate, key = settings.certificate, settings.key
        if issued.client_certificate_data and issued.client_key_data:
            certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
        pems = (
            self._content(settings.authority, "certificate-authority"),
            self._content(certificate, "client-certificate"),
            self._content(key, "client-key"),
        )
        if self._identity is not None and pems == self._pems:
            return Identity(authorization, self._identity.tls)  # Connections are pooled by context.
        identity = Identity(authorization, tls_context(Trust(settings.origin, settings.insecure), *pems))
        self._pems = pems
        return identity

    def _authorization(self, token: str | Path | None) -> str | None:
        if token is None:
            basic = self._settings.basic
            return f"Basic {base64.b64encode(':'.join(basic).encode()).decode()}" if basic else None
        subject = "the token"
        if isinstance(token, Path):
            subject = f"token file {token}"
            token = (self._content(token, "token file") or b"").decode("utf-8-sig", "replace")
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError(
                f"{self._settings.origin}: {subject} is empty or not one line of ASCII; get a new token"
            )
        return f"Bearer {token}"

    def _content(self, source: Pem | None, field: str) -> bytes | None:
        if not isinstance(source, Path):
            return source
        origin = self._settings.origin
        try:
            return source.read_bytes()
        except OSError as error:
            raise InputError(
                f"{origin}: cannot read {field} {source}: {error.strerror}; restore it or correct its path"
            ) from None
