"""Which API server to talk to and as whom, in the same shape whether it came from a kubeconfig or a pod."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from yarl import URL

# Inline in the kubeconfig, or in a file that may be replaced while we run.
Pem = bytes | Path


def is_host(name: str | None) -> bool:
    """Whether the resolver and TLS would take this name or address, rather than raise `ValueError`."""
    if not name or name.startswith(".") or " " in name:
        return False
    try:
        name.encode("idna")
    except UnicodeError:
        return False
    return True


@dataclass(frozen=True, slots=True)
class CredentialPlugin:
    """A kubeconfig user's `exec` or `auth-provider` entry."""

    name: str  # For messages.
    request: Mapping[str, object] = field(repr=False)  # What `plugin_process` reads.


@dataclass(frozen=True, slots=True, repr=False)  # No repr, as most fields can hold a secret.
class ConnectionConfig:
    origin: str  # For messages: "kubeconfig /home/me/.kube/config".
    server: URL
    namespace: str = "default"
    proxy: URL | None = None
    authority: Pem | None = None
    insecure: bool = False
    tls_server_name: str | None = None
    certificate: Pem | None = None
    key: Pem | None = None
    token: str | Path | None = None
    basic: tuple[str, str] | None = None
    plugin: CredentialPlugin | None = None
    impersonation: tuple[tuple[str, str], ...] = ()  # Header names and values.
