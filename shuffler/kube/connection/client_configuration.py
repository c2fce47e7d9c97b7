"""Takes the server, TLS, proxy and token from a program's own `kubernetes.client.Configuration`.

The token and the client certificate are read again every minute and after a 401, following a call of
`refresh_api_key_hook`. The rest is read once.
"""

import asyncio
import ssl
import threading
from concurrent.futures import Future
from pathlib import Path

from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies
from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.config import ConnectionConfig, is_host, read_file, server_url
from shuffler.kube.connection.kubeconfig import pod_namespace
from shuffler.kube.connection.provider import Issued, Pem, ProviderError, one_line
from shuffler.kube.connection.proxy import parse_proxy

_ORIGIN = "the Configuration"


def from_configuration(configuration: Configuration) -> ConnectionConfig:
    """Each setting means what it means to the official client, even where kubectl would differ."""
    if not isinstance(configuration, Configuration):
        raise InputError(
            f"configuration must be a kubernetes.client.Configuration, not {type(configuration)}"
        )
    if configuration.server_index is not None:  # Only until a host is set.
        raise InputError(f"{_ORIGIN} has no host; fill it with load_kube_config(client_configuration=...)")
    server = server_url(configuration.host, f"{_ORIGIN}: host")
    asserted: object = configuration.assert_hostname  # urllib3 takes a name here too.
    server_name = asserted if isinstance(asserted, str) else configuration.tls_server_name
    if server_name and not is_host(server_name):
        raise InputError(
            f"{_ORIGIN}: {server_name!r} is not a host name; use one from the server's certificate"
        )
    certificate, key = _key_pair(configuration)
    return ConnectionConfig(
        _ORIGIN,
        server.with_user(None),
        namespace=pod_namespace() or "default",
        proxy=_proxy(configuration, server),
        proxy_headers=configuration.proxy_headers,
        authority=_authority(configuration),
        insecure=not configuration.verify_ssl,
        check_hostname=asserted is not False,
        tls_server_name=server_name or None,
        certificate=certificate,
        key=key,
        provider=_RefreshHook(configuration),
    )


def _proxy(configuration: Configuration, server: URL) -> URL | None:
    if not configuration.proxy or should_bypass_proxies(str(server), configuration.no_proxy or ""):
        return None
    proxy = parse_proxy(configuration.proxy, f"{_ORIGIN}: proxy")
    if proxy.scheme == "https" and configuration.proxy_ssl_context is not None:
        raise InputError(
            f"{_ORIGIN}: proxy_ssl_context is not supported; put the proxy's CA into ca_cert_data instead"
        )
    return proxy


def _authority(configuration: Configuration) -> Pem | None:
    file = Path(configuration.ssl_ca_cert) if configuration.ssl_ca_cert else None
    if not (data := configuration.ca_cert_data):
        return file
    pem = (data if isinstance(data, str) else ssl.DER_cert_to_PEM_cert(data)).encode()
    return b"\n".join([pem, read_file(_ORIGIN, "ssl_ca_cert", file)]) if file else pem


def _key_pair(configuration: Configuration) -> tuple[Path, Path] | tuple[None, None]:
    if not (certificate := configuration.cert_file):
        return None, None
    return Path(certificate), Path(configuration.key_file or certificate)


class _RefreshHook:
    """The hook may block, so it runs on a thread. If that hangs, no second one is started."""

    name = f"{_ORIGIN}'s refresh_api_key_hook"
    if_silent = "it is not called again until it returns"

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._call: Future[Issued] | None = None

    async def issue(self) -> Issued:
        if self._call is None or self._call.done():
            self._call = Future()
            self._call.set_running_or_notify_cancel()  # From now on it cannot be cancelled.
            # Not an executor, whose threads would keep the process from exiting.
            threading.Thread(target=self._refresh, args=[self._call], name=self.name, daemon=True).start()
        return await asyncio.wrap_future(self._call)

    def _refresh(self, call: Future[Issued]) -> None:
        try:
            # This calls the hook, which may also name new certificate files.
            authorization = self._configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
            call.set_result(Issued(authorization, *_key_pair(self._configuration)))
        except BaseException as error:
            call.set_exception(ProviderError(one_line(f"{type(error).__name__}: {error}")))
