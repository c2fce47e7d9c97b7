"""Proxies are chosen as kubectl chooses them, and see no credentials but their own."""

import base64
import ssl

import pytest
from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.connection.proxy import proxy_from_environment
from shuffler.kube.errors import UnreachableError
from tests.kube.connection.kubeconfigs import send_once

PROXY = URL("http://proxy.test:3128")


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "other.test, 10.96.0.0/12", True),
        ("10.112.0.1", "10.96.0.0/12", False),
        ("10.96.0.1", "10.96.0.7/12", True),
        ("10.96.0.1", "10.0.0.0/99,,fd00::/8", False),
        ("10.96.0.1", "10.96.0.1", True),
        ("10.96.0.1", ".0.1", False),
        ("10.96.0.1:6443", "10.96.0.1:6443", True),
        ("10.96.0.1", "10.96.0.1:6443", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]", "FD00:0::1", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]", "[fd00::1]:6443", False),
        ("api.corp.test", "10.0.0.0/8", False),
        ("api.corp.test", "CORP.test", True),
        ("API.corp.test", ".corp.test", True),
        ("api.corp.test", "*.corp.test:443", True),
        ("corp.test", "corp.test", True),
        ("corp.test", ".corp.test", False),
        ("notcorp.test", "corp.test", False),
        ("corp.test", "*", True),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy_exempts_what_it_does_for_kubectl(server, no_proxy, direct):
    environment = {"HTTPS_PROXY": str(PROXY), "NO_PROXY": no_proxy}
    assert proxy_from_environment(URL(f"https://{server}"), environment) == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("environment", "proxy"),
    [
        ({"https_proxy": "proxy.test:3128"}, PROXY),
        ({"HTTPS_PROXY": str(PROXY), "https_proxy": "other.test"}, PROXY),
        ({"https_proxy": str(PROXY), "no_proxy": "api.test"}, None),
        ({"HTTP_PROXY": str(PROXY), "ALL_PROXY": str(PROXY)}, None),
    ],
)
def test_variables_are_read_in_either_case_and_by_scheme(environment, proxy):
    assert proxy_from_environment(URL("https://api.test"), environment) == proxy


def test_a_cidr_in_no_proxy_reaches_the_settings(kubeconfig, monkeypatch):
    path = kubeconfig({"server": "https://10.96.0.1"})
    monkeypatch.setenv("HTTPS_PROXY", str(PROXY))
    assert load_config(path).proxy == PROXY
    monkeypatch.setenv("NO_PROXY", "10.96.0.0/12")
    assert load_config(path).proxy is None


@pytest.mark.parametrize(
    "text", ["http://me:hunter2@", "http://me:hunter2@host:port", "ftp://me:hunter2@host"]
)
def test_a_bad_proxy_is_named_but_not_quoted(text):
    with pytest.raises(InputError, match=r"^HTTPS_PROXY ") as raised:
        proxy_from_environment(URL("https://api.test"), {"HTTPS_PROXY": text})
    assert "hunter2" not in str(raised.value)


async def test_https_proxy_tunnels_to_a_name_that_only_the_proxy_knows(serve, relay, kubeconfig, monkeypatch):
    server = await serve(name="api.test")
    proxy = await relay(server.port, tunnel=True)
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@127.0.0.1:{proxy.port}")

    await send_once(kubeconfig(server.cluster | {"server": "https://api.test:6443"}, {"token": "secret"}))

    [head] = proxy.connects
    assert head.startswith("CONNECT api.test:6443 ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}" in head
    assert "secret" not in head
    assert server.tokens == ["secret"]
    assert "Proxy-Authorization" not in server.requests[0].headers


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_proxy_url_wins_over_the_environment(serve, relay, kubeconfig, monkeypatch, authority, scheme):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = await serve(name="api.test")
    proxy = await relay(server.port, tunnel=True, tls=tls if scheme == "https" else None)
    monkeypatch.setenv("NO_PROXY", "*")
    cluster = server.cluster | {
        "proxy-url": f"{scheme}://127.0.0.1:{proxy.port}",
        "tls-server-name": "api.test",
    }

    assert (await send_once(kubeconfig(cluster))).status == 200
    assert len(proxy.connects) == 1


async def test_a_refusing_proxy_is_named_without_its_password(serve, relay, kubeconfig):
    server = await serve()
    proxy = await relay(server.port, tunnel=True)
    proxy.refusal = 407
    with pytest.raises(UnreachableError) as raised:
        await send_once(
            kubeconfig(server.cluster | {"proxy-url": f"http://me:hunter2@127.0.0.1:{proxy.port}"})
        )
    assert str(raised.value).endswith(f" through proxy http://127.0.0.1:{proxy.port}: the proxy answered 407")
