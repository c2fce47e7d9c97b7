"""Which API server to talk to and as whom, in one shape for a kubeconfig, a pod and a Configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.provider import Pem, Provider


def is_host(name: str | None) -> bool:
    """Whether the resolver and TLS would take this name or address, rather than raise `ValueError`."""
    if not name or name.startswith(".") or " " in name:
        return False
    try:
        name.encode("idna")
    except UnicodeError:
        return False
    return True


def server_url(text: str, subject: str) -> URL:
    try:
        url = URL(text if "://" in text else f"https://{text}")
        if url.scheme in ("http", "https") and is_host(url.host):
            return url.with_query(None).with_fragment(None)
    except ValueError:
        pass
    raise InputError(f"{subject} is missing or not a URL; write it as https://HOST:PORT")


def read_pem(origin: str, field: str, source: Pem | None) -> bytes | None:
    return read_file(origin, field, source) if isinstance(source, Path) else source


def read_file(origin: str, field: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{origin}: cannot read {field} {path}: {error.strerror}; restore it or correct its path"
        ) from None


@dataclass(frozen=True, slots=True, repr=False)  # No repr, as most fields can hold a secret.
class ConnectionConfig:
    origin: str  # For messages: "kubeconfig /home/me/.kube/config".
    server: URL
    namespace: str = "default"
    proxy: URL | None = None
    proxy_headers: Mapping[str, str] | None = None
    authority: Pem | None = None
    insecure: bool = False
    check_hostname: bool = True
    tls_server_name: str | None = None
    certificate: Pem | None = None
    key: Pem | None = None
    token: str | None = None
    token_file: Path | None = None  # Wins over `token`, once it can be read.
    basic: tuple[str, str] | None = None
    provider: Provider | None = None
    impersonation: tuple[tuple[str, str], ...] = ()  # Header names and values.
