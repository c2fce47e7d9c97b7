"""The `oidc` auth-provider: an ID token, which is refreshed at its issuer once it has expired."""

import base64
import math
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote_plus

import aiohttp
import msgspec
from yarl import URL

from shuffler.kube.connection.config import read_pem
from shuffler.kube.connection.network_errors import NETWORK_ERRORS, describe
from shuffler.kube.connection.provider import Issued, Pem, ProviderError, one_line
from shuffler.kube.connection.proxy import proxy_from_environment
from shuffler.kube.connection.tls import Trust, tls_context

_CLOCK_SKEW = 10.0  # As in client-go.
_AUTHORITY = "idp-certificate-authority"


class _Claims(msgspec.Struct, frozen=True):
    exp: float = 0


class _Reply(msgspec.Struct, frozen=True):
    """Of discovery, or of the token endpoint."""

    token_endpoint: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None


class OidcProvider:
    """Never refreshes early: an issuer may honour a refresh token once, and kubectl has the same one."""

    name = "the oidc auth-provider"
    if_silent = "check that idp-issuer-url can be reached"

    def __init__(self, origin: str, config: Mapping[str, str], authority: Pem | None) -> None:
        self._config = dict(config)  # Its two tokens are replaced as we go.
        trust = Trust(origin, insecure=False, authority_field=f"the {_AUTHORITY}", issuer="the issuer")
        self._tls = tls_context(trust, read_pem(origin, _AUTHORITY, authority), None, None)

    async def issue(self) -> Issued:
        if _expiry(self._config.get("id-token")) <= time.time():
            await self._refresh()
        token = self._config["id-token"]
        return Issued(f"Bearer {token.strip()}", expiry=_expiry(token))

    async def _refresh(self) -> None:
        config = self._config
        for field in ("refresh-token", "idp-issuer-url", "client-id"):
            if not config.get(field):
                raise ProviderError(f"it has no valid id-token, and no {field} to get one with; log in again")
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=self._tls)) as session:
            discovery = config["idp-issuer-url"].removesuffix("/") + "/.well-known/openid-configuration"
            found = await _ask(session, "GET", discovery)
            if not found.token_endpoint:
                cause = found.error or "no token_endpoint"
                raise ProviderError(f"the issuer's discovery gave {cause}; check idp-issuer-url")
            reply = await self._redeem(session, found.token_endpoint)
        config["refresh-token"] = reply.refresh_token or config["refresh-token"]
        if not reply.id_token:
            raise ProviderError(
                f"the issuer answered the refresh-token with {reply.error or 'no id_token'}; "
                "log in again, with the scope openid"
            )
        config["id-token"] = reply.id_token

    async def _redeem(self, session: aiohttp.ClientSession, endpoint: str) -> _Reply:
        """Issuers differ in where they want the client's credentials, and some refuse them in both places."""
        client, secret = self._config["client-id"], self._config.get("client-secret", "")
        grant = {"grant_type": "refresh_token", "refresh_token": self._config["refresh-token"]}
        basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        reply = await _ask(session, "POST", endpoint, grant, {"Authorization": f"Basic {basic}"})
        if not reply.error:
            return reply
        in_body = {"client_id": client} | ({"client_secret": secret} if secret else {})
        return await _ask(session, "POST", endpoint, grant | in_body)


async def _ask(
    session: aiohttp.ClientSession,
    method: str,
    address: str,
    form: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> _Reply:
    try:
        url = URL(address)
        proxy = proxy_from_environment(url, os.environ)
        async with session.request(method, url, data=form, headers=headers, proxy=proxy) as answer:
            body = await answer.read()
    except (*NETWORK_ERRORS, ValueError) as error:
        raise ProviderError(f"cannot reach the issuer: {describe(error, _AUTHORITY)}") from None
    reply = _Reply()
    with suppress(ValueError, RecursionError):  # An error page.
        reply = msgspec.json.decode(body, type=_Reply)
    if answer.ok and not reply.error:
        return reply
    # Only the error's code: its description may quote what we sent.
    return _Reply(error=one_line(reply.error or "")[:100] or f"status {answer.status}")


def _expiry(token: str | None) -> float:
    if not token:
        return -math.inf
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp - _CLOCK_SKEW
    except ValueError:  # Not a JWT, so only the API server can tell.
        return math.inf
