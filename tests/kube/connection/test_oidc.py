"""An `oidc` user's token is refreshed as the real kubectl refreshes it, at an issuer of the test's own."""

import asyncio
import base64
import json
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote_plus

import pytest
from aiohttp import web

from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from tests.kube.connection.certificates import AuthorityWithoutKeyIdentifier
from tests.kube.connection.kubeconfigs import GET, send_once

CLIENT, SECRET = "me:too", "hunter2 +/%é"


def jwt(subject, expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": subject, "exp": expiry}).encode())
    return f"e30.{claims.decode().rstrip('=')}.c2ln"


EXPIRED, FRESH = jwt("me", 1), jwt("me", 9_999_999_999.5)


@dataclass
class Issuer:
    """Takes the client's credentials in one place only, and rotates the refresh token."""

    wants: str = "header"
    secret: str = SECRET
    id_token: str | None = FRESH
    config: dict = field(default_factory=dict)  # For a kubeconfig.
    grants: list = field(default_factory=list)

    async def handle(self, request):
        if request.raw_path == "/realm/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{request.url.origin()}/token"})
        if request.path != "/token":
            return web.Response(status=404, text="<html>")
        form, header = dict(await request.post()), request.headers.get("Authorization")
        self.grants.append((header, form))
        sent = {}
        if header:
            sent["header"] = tuple(map(unquote_plus, base64.b64decode(header.split()[1]).decode().split(":")))
        if "client_id" in form:
            sent["body"] = (form["client_id"], form.get("client_secret", ""))
        if sent != {self.wants: (CLIENT, self.secret)}:
            return web.json_response({"error": "invalid_client", "error_description": str(form)}, status=401)
        tokens = {
            "access_token": "-",
            "id_token": self.id_token,
            "refresh_token": form["refresh_token"] + "+",
        }
        return web.json_response(tokens)

    def user(self, **changes):
        config = self.config | {key.replace("_", "-"): value for key, value in changes.items()}
        return {"auth-provider": {"name": "oidc", "config": {k: v for k, v in config.items() if v}}}


@pytest.fixture
def issuer(serve, authority):
    async def start(*, signer=authority, **options):
        issuer = Issuer(**options)
        server = await serve(issuer.handle, name="localhost", issuer=signer)
        issuer.config = {
            "idp-issuer-url": f"https://localhost:{server.port}/realm",
            "idp-certificate-authority-data": server.cluster["certificate-authority-data"],
            "client-id": CLIENT,
            "client-secret": issuer.secret,
            "id-token": EXPIRED,
            "refresh-token": "refresh",
        }
        return issuer

    return start


@pytest.fixture
async def refreshes(serve, kubeconfig, kubectl):
    """How many token requests it takes to log in. We and kubectl must send the very same ones."""
    server = await serve()

    async def count(issuer, **changes):
        await kubectl(kubeconfig(server.cluster, issuer.user(**changes)))
        reference, issuer.grants = issuer.grants, []
        await send_once(kubeconfig(server.cluster, issuer.user(**changes)))
        assert server.tokens == [FRESH, FRESH]
        assert issuer.grants == reference
        return len(reference)

    return count


async def test_a_valid_token_is_not_refreshed(issuer, refreshes):
    assert await refreshes(await issuer(), id_token=FRESH) == 0


async def test_the_issuers_url_may_end_in_a_slash(issuer, refreshes):
    issuer = await issuer()
    assert await refreshes(issuer, idp_issuer_url=issuer.config["idp-issuer-url"] + "/") == 1


@pytest.mark.parametrize(
    ("wants", "secret", "tries"), [("header", SECRET, 1), ("body", SECRET, 2), ("body", "", 2)]
)
async def test_the_clients_credentials_are_sent_in_one_place_at_a_time(
    issuer, refreshes, wants, secret, tries
):
    assert await refreshes(await issuer(wants=wants, secret=secret)) == tries


async def test_a_refresh_token_alone_is_enough(issuer, refreshes):
    assert await refreshes(await issuer(), id_token=None) == 1


async def test_the_issuers_authority_needs_no_key_identifier(issuer, refreshes):
    """Python's default checks refuse it from 3.13 on."""
    assert await refreshes(await issuer(signer=AuthorityWithoutKeyIdentifier())) == 1


async def test_the_issuers_authority_may_be_a_file_in_the_working_directory(
    issuer, refreshes, authority, tmp_path, monkeypatch
):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    authority.cert_pem.write_to_path("issuer.crt")
    changes = {"idp_certificate_authority": "issuer.crt", "idp_certificate_authority_data": None}
    assert await refreshes(await issuer(), **changes) == 1


async def test_the_api_server_takes_the_refreshed_token(control_plane, issuer, kubeconfig):
    control_plane.kubectl("create", "serviceaccount", "oidc")
    try:
        issuer = await issuer(id_token=control_plane.kubectl("create", "token", "oidc").strip())
        entry = {"server": control_plane.url, "certificate-authority": str(control_plane.ca_file)}
        assert (await send_once(kubeconfig(entry, issuer.user(id_token=None)))).status == 200
    finally:
        control_plane.kubectl("delete", "serviceaccount", "oidc")


async def test_a_rotated_refresh_token_is_used_and_the_kubeconfig_is_not_rewritten(issuer, serve, kubeconfig):
    async def accept_fresh(request):
        issuer.id_token = FRESH
        return web.Response(status=200 if server.tokens[-1] == FRESH else 401)

    issuer, server = await issuer(id_token=EXPIRED), await serve(accept_fresh)
    path = Path(kubeconfig(server.cluster, issuer.user()))
    before = await asyncio.to_thread(path.read_bytes)
    assert (await send_once(str(path))).status == 200
    assert [form["refresh_token"] for _, form in issuer.grants] == ["refresh", "refresh+"]
    assert await asyncio.to_thread(path.read_bytes) == before


async def test_an_answer_without_an_id_token_still_rotates_the_refresh_token(issuer, serve, kubeconfig):
    issuer, server = await issuer(id_token=None), await serve()
    async with connect(kubeconfig(server.cluster, issuer.user())) as connection:
        for _ in range(2):
            with pytest.raises(UnreachableError, match="no id_token; log in again"):
                await connection.send(GET)
    assert [form["refresh_token"] for _, form in issuer.grants] == ["refresh", "refresh+"]


async def test_the_issuer_is_reached_through_https_proxy(serve, relay, kubeconfig, monkeypatch):
    issuer, server = Issuer(), await serve()
    far = await serve(issuer.handle, name="issuer.test")
    proxy = await relay(far.port, tunnel=True)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.port}")
    user = issuer.user(
        idp_issuer_url="https://issuer.test/realm",
        idp_certificate_authority_data=far.cluster["certificate-authority-data"],
        client_id=CLIENT,
        client_secret=SECRET,
        refresh_token="refresh",
    )
    await send_once(kubeconfig(server.cluster, user))
    assert server.tokens == [FRESH]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"idp_certificate_authority_data": None}, r"not trusted \(.*\); check idp-certificate-authority$"),
        ({"client_secret": "hunter2"}, "with invalid_client; log in again"),
        ({"refresh_token": None}, "no valid id-token, and no refresh-token"),
        ({"idp_issuer_url": "{url}/gone"}, "discovery gave status 404; check idp-issuer-url"),
        ({"idp_issuer_url": "/realm"}, "not an http:// or https:// URL"),
        ({"idp_issuer_url": "https://me:hunter2@localhost:port"}, "not an http:// or https:// URL"),
    ],
)
async def test_a_failed_refresh_names_its_cause_and_no_secret(issuer, serve, kubeconfig, changes, cause):
    issuer, server = await issuer(), await serve()
    changes = {k: v and v.format(url=issuer.config["idp-issuer-url"]) for k, v in changes.items()}
    with pytest.raises(UnreachableError, match=cause) as raised:
        await send_once(kubeconfig(server.cluster, issuer.user(**changes)))
    assert "hunter2" not in str(raised.value)
    assert server.requests == []
    assert bool(issuer.grants) == ("client_secret" in changes)
