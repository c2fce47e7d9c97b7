"""Chooses the proxy as kubectl does. aiohttp's own rules know no CIDRs, and would also read ~/.netrc."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.config import is_host


def parse_proxy(text: str, subject: str) -> URL:
    """`subject` says where the text came from. The text is never quoted, as it may hold a password."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
        host = url.host
    except ValueError:
        host = None
    if not is_host(host):
        raise InputError(f"{subject} is not a URL; write it as http://HOST:PORT")
    if url.scheme not in ("http", "https"):
        raise InputError(f"{subject} names a {url.scheme} proxy; use an http:// or https:// one")
    return url


def proxy_from_environment(server: URL, environment: Mapping[str, str]) -> URL | None:
    variable = f"{server.scheme.upper()}_PROXY"
    proxy = environment.get(variable) or environment.get(variable.lower())
    if not proxy:
        return None
    host = server.raw_host or ""
    address = _address(host)
    if host == "localhost" or (address is not None and address.is_loopback):
        return None
    exceptions = (environment.get("NO_PROXY") or environment.get("no_proxy") or "").lower().split(",")
    if any(_matches(entry.strip(), host, address, server.port) for entry in exceptions):
        return None
    return parse_proxy(proxy, variable)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _matches(entry: str, host: str, address: IPv4Address | IPv6Address | None, port: int | None) -> bool:
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return address is not None and address in ip_network(entry, strict=False)
        except ValueError:
            return False
    if ":" in entry and _address(entry) is None:
        entry, _, entry_port = entry.rpartition(":")
        if entry_port not in ("", str(port)):
            return False
    if address is not None:
        return address == _address(entry.strip("[]"))
    if entry.startswith((".", "*.")):  # Subdomains only.
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))
