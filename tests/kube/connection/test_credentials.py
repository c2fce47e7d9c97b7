"""Tokens and certificates stay fresh, and stay secret."""

import asyncio
import base64
import logging
import traceback

import pytest
from aiohttp import web

from shuffler.kube.connection import credentials
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from tests.kube.connection.kubeconfigs import GET, certificate_user, send_once


async def unauthorized(request):
    return web.Response(status=401, body=b"Unauthorized")


async def test_a_401_with_nothing_newer_to_send_is_passed_on(serve, kubeconfig):
    server = await serve(unauthorized)
    response = await send_once(kubeconfig(server.cluster, {"token": "stale"}))
    assert (response.status, response.body) == (401, b"Unauthorized")
    assert server.tokens == ["stale"]


async def test_a_request_is_resent_only_once(serve, kubeconfig, tmp_path):
    token = tmp_path / "token"
    token.write_text("0")

    async def rotate_and_refuse(request):
        token.write_text(str(len(server.requests)))
        return await unauthorized(request)

    server = await serve(rotate_and_refuse)
    assert (await send_once(kubeconfig(server.cluster, {"tokenFile": "token"}))).status == 401
    assert server.tokens == ["0", "1"]


async def test_a_token_file_is_reread_without_a_401(serve, kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "REREAD_PERIOD", 0)
    server = await serve()
    (tmp_path / "token").write_text("old\n")
    async with connect(kubeconfig(server.cluster, {"tokenFile": "token", "token": "inline"})) as connection:
        (tmp_path / "token").write_text("new\r\n", encoding="utf-8-sig")
        for _ in range(3):
            await connection.send(GET)
    assert server.tokens == ["old", "new", "new"]
    assert len({request.protocol for request in server.requests}) == 1


async def test_a_vanished_token_file_matters_only_once_the_token_is_refused(
    serve, kubeconfig, tmp_path, monkeypatch
):
    async def accept_twice(request):
        return web.Response(status=200 if len(server.requests) <= 2 else 401)

    monkeypatch.setattr(credentials, "REREAD_PERIOD", 0)
    server = await serve(accept_twice)
    (tmp_path / "token").write_text("old")
    async with connect(kubeconfig(server.cluster, {"tokenFile": "token"})) as connection:
        (tmp_path / "token").unlink()
        assert [(await connection.send(GET)).status for _ in range(2)] == [200, 200]
        with pytest.raises(UnreachableError, match=r"cannot read token file .*token: No such file"):
            await connection.send(GET)


async def test_a_rotated_client_certificate_is_presented_after_a_401(serve, kubeconfig, authority, tmp_path):
    async def accept_new(request):
        names = request.transport.get_extra_info("peercert")["subjectAltName"]
        return web.Response(status=200 if names == (("DNS", "new.test"),) else 401)

    server = await serve(accept_new)
    authority.issue_cert("old.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    user = {"client-certificate": "me.pem", "client-key": "me.pem"}
    async with connect(kubeconfig(server.cluster, user)) as connection:
        assert (await connection.send(GET)).status == 401
        authority.issue_cert("new.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
        assert (await connection.send(GET)).status == 200


async def test_a_username_and_password_are_sent_as_basic_auth(serve, kubeconfig):
    server = await serve()
    await send_once(kubeconfig(server.cluster, {"username": "me", "password": "p@ss"}))
    await send_once(kubeconfig(server.cluster | {"server": f"https://me:p%40ss@127.0.0.1:{server.port}"}))
    assert server.tokens == [f"Basic {base64.b64encode(b'me:p@ss').decode()}"] * 2


def test_credentials_are_not_sent_in_the_clear(kubeconfig):
    assert load_config(kubeconfig({"server": "http://127.0.0.1:8001"}, {"token": "secret"})).token is None


async def test_debug_logs_and_errors_hold_no_token_or_key(serve, kubeconfig, authority, caplog):
    async def babble(request):
        request.transport.write(b"not HTTP\r\n\r\n")
        await asyncio.Future()

    caplog.set_level(logging.DEBUG)
    asyncio.get_running_loop().set_debug(True)
    leaf = authority.issue_cert("me.test")
    server = await serve(babble)
    user = certificate_user(leaf) | {"token": "hunter2"}
    path = kubeconfig(server.cluster, user)

    with pytest.raises(UnreachableError, match="not HTTP") as raised:
        await send_once(path)

    assert server.tokens == ["hunter2"]
    assert caplog.records
    shown = caplog.text + "".join(traceback.format_exception(raised.value)) + repr(load_config(path))
    for secret in (
        user["token"],
        user["client-key-data"],
        leaf.private_key_pem.bytes().decode().split("\n")[1],
    ):
        assert secret not in shown
