"""A `kubernetes.client.Configuration` means to us what it means to the official client."""

import asyncio
import ssl
import threading

import pytest
import trustme
import urllib3
from aiohttp import web
from kubernetes.client import ApiClient, Configuration, CoreApi
from kubernetes.config import load_kube_config

from shuffler import connect
from shuffler.errors import InputError
from shuffler.kube.connection import credentials
from shuffler.kube.errors import UnreachableError
from shuffler.sandbox.waiting import until
from tests.kube.connection.kubeconfigs import GET, certificate_user, exec_user


async def send_once(configuration):
    async with connect(configuration=configuration) as connection:
        return await connection.send(GET)


async def api_versions(request):
    return web.json_response({"versions": ["v1"], "serverAddressByClientCIDRs": []})


async def reaches(configuration):
    """Whether we get an answer. The official client must fare the same."""
    configuration.retries = 0
    with ApiClient(configuration) as official:
        theirs, ours = await asyncio.gather(
            asyncio.to_thread(CoreApi(official).get_api_versions, _request_timeout=60),
            send_once(configuration),
            return_exceptions=True,
        )
    if isinstance(theirs, urllib3.exceptions.HTTPError):
        assert isinstance(ours, UnreachableError)
        return False
    assert (theirs.versions, ours.status) == (["v1"], 200)
    return True


@pytest.fixture
def configure(authority):
    def configure(server, hook=None, **settings):
        defaults = {"host": server.cluster["server"], "ca_cert_data": authority.cert_pem.bytes().decode()}
        configuration = Configuration(**defaults | settings)
        configuration.refresh_api_key_hook = hook
        return configuration

    return configure


async def test_the_authority_is_a_file_or_pem_or_der_or_two_of_them(serve, configure, authority, tmp_path):
    server = await serve(api_versions)
    pem, stranger = authority.cert_pem.bytes().decode(), trustme.CA().cert_pem.bytes().decode()
    authority.cert_pem.write_to_path(file := str(tmp_path / "ca.crt"))
    assert await reaches(configure(server))
    assert await reaches(configure(server, ca_cert_data=ssl.PEM_cert_to_DER_cert(pem)))
    assert await reaches(configure(server, ca_cert_data=None, ssl_ca_cert=file))
    assert await reaches(configure(server, ca_cert_data=stranger, ssl_ca_cert=file))
    assert not await reaches(configure(server, ca_cert_data=stranger))
    assert not await reaches(configure(server, ca_cert_data=None))


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
async def test_the_servers_name_is_checked_as_asked(serve, configure):
    server = await serve(api_versions, name="api.test")
    assert not await reaches(configure(server))
    assert await reaches(configure(server, tls_server_name="api.test"))
    assert await reaches(configure(server, assert_hostname="api.test"))
    assert await reaches(configure(server, assert_hostname=False))
    assert not await reaches(configure(server, assert_hostname=False, ca_cert_data=None))
    assert await reaches(configure(server, verify_ssl=False, ca_cert_data=None))


async def test_the_proxy_gets_its_headers_unless_it_is_bypassed(serve, configure, relay):
    server = await serve(api_versions)
    proxy = await relay(server.port, tunnel=True)
    settings = {
        "proxy": f"http://127.0.0.1:{proxy.port}",
        "proxy_headers": {"Proxy-Authorization": "Ticket 7"},
    }
    assert await reaches(configure(server, **settings))
    assert await reaches(configure(server, **settings, no_proxy="127.0.0.0/8"))
    assert ["Proxy-Authorization: Ticket 7" in head for head in proxy.connects] == [True, True]
    assert not any("Proxy-Authorization" in request.headers for request in server.requests)


@pytest.mark.parametrize("key", ["BearerToken", "authorization"])
async def test_the_token_is_sent_with_its_prefix(serve, configure, key):
    server = await serve(api_versions)
    assert await reaches(configure(server, api_key={key: "token"}, api_key_prefix={key: "Bearer"}))
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer token"] * 2


async def test_what_the_official_loader_reads_is_presented(serve, kubeconfig, authority):
    server = await serve()
    bodies = []
    for user in certificate_user(authority.issue_cert("me.test")), exec_user("issue(token='plugin')"):
        configuration = Configuration()
        await asyncio.to_thread(load_kube_config, kubeconfig(server.cluster, user), None, configuration)
        bodies.append((await send_once(configuration)).body)
    assert (bodies, server.tokens) == ([b"me.test", b""], ["", "plugin"])


async def test_the_hook_replaces_a_token_that_the_api_server_refuses(control_plane):
    tokens, codes = iter(["expired", control_plane.token]), []
    configuration = control_plane.configuration()
    configuration.refresh_api_key_hook = lambda own: own.api_key.update(BearerToken=f"Bearer {next(tokens)}")
    async with connect(
        configuration=configuration, on_response=lambda code, *_: codes.append(code)
    ) as connection:
        for _ in range(2):
            await connection.send(GET)
    assert codes == ["401", "200", "200"]


async def test_requests_go_on_while_the_hook_blocks_and_then_take_its_certificate(
    serve, configure, authority, tmp_path, monkeypatch
):
    monkeypatch.setattr(credentials, "REREAD_PERIOD", 0)
    authority.issue_cert("me.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    calls, release = [], threading.Event()

    def hook(configuration):
        calls.append(None)
        if len(calls) > 1 and release.wait(60):
            configuration.cert_file = str(tmp_path / "me.pem")

    async with connect(configuration=configure(await serve(), hook)) as connection, asyncio.timeout(60):
        while len(calls) < 2:
            await connection.send(GET)
        assert (await connection.send(GET)).body == b""
        release.set()
        while (await connection.send(GET)).body != b"me.test":
            pass


async def test_a_hung_hook_times_out_and_is_not_called_again_until_it_returns(serve, configure, monkeypatch):
    calls, release = [], threading.Event()
    configuration = configure(await serve(), lambda _: (calls.append(None), release.wait(60)))
    async with connect(configuration=configuration) as connection:
        with monkeypatch.context() as patch:
            patch.setattr(credentials, "PROVIDER_TIMEOUT", 0.01)
            for _ in range(3):
                with pytest.raises(UnreachableError, match="refresh_api_key_hook failed: no answer"):
                    await connection.send(GET)
        await until(lambda: calls)
        assert len(calls) == 1
        release.set()
        assert (await connection.send(GET)).status == 200


@pytest.mark.parametrize("error", [TimeoutError("vault is sealed"), SystemExit("vault is sealed")])
async def test_a_failing_hook_is_reported_and_tried_again(serve, configure, error):
    errors = [error]

    def hook(_):
        if errors:
            raise errors.pop()

    async with connect(configuration=configure(await serve(), hook)) as connection:
        with pytest.raises(UnreachableError, match=f"hook failed: {type(error).__name__}: vault is sealed"):
            await connection.send(GET)
        assert (await connection.send(GET)).status == 200


def _with(**settings):
    return {
        "configuration": Configuration(
            **{"host": "https://127.0.0.1", "proxy": "", "no_proxy": ""} | settings
        )
    }


BAD_ARGUMENTS = {
    "has no host": {"configuration": Configuration()},
    "must be a kubernetes.client.Configuration, not <class 'str'>": {"configuration": "~/.kube/config"},
    "not both": _with() | {"context": "other"},
    "host is missing or not a URL": _with(host=""),
    "not a host name": _with(tls_server_name=".test"),
    "gone.crt: No such file": _with(ssl_ca_cert="gone.crt"),
    "gone.pem: No such file": _with(cert_file="gone.pem"),
    "not a PEM certificate": _with(ca_cert_data="garbage"),
    "socks5 proxy": _with(proxy="socks5://127.0.0.1"),
    "proxy_ssl_context is not supported": _with(
        proxy="https://127.0.0.1", proxy_ssl_context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ),
}


@pytest.mark.parametrize("cause", BAD_ARGUMENTS)
async def test_an_unusable_configuration_is_refused_before_any_request(cause):
    with pytest.raises(InputError, match=cause):
        async with connect(**BAD_ARGUMENTS[cause]):
            pass


async def test_the_namespace_is_the_pods_or_default(monkeypatch):
    monkeypatch.setenv("POD_NAMESPACE", "pods-own")
    async with connect(**_with()) as outside:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        async with connect(**_with()) as inside:
            assert (outside.namespace, inside.namespace) == ("default", "pods-own")
