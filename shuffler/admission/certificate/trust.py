"""What makes the API server trust the router: the Secret with its authority, and each webhook's caBundle."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct, field

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.errors import AlteredError
from shuffler.kube.resources import Resource

SECRET = "node-shuffler-router-tls"
AUTHORITY = "authority.pem"  # Its key in the Secret. Helm and cert-manager write others.

Bundle = tuple[bytes, ...]  # Certificates in PEM format, each with its last newline.

_CERTIFICATE = re.compile(
    rb"^-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----", re.MULTILINE
)


class Secret(ApiObject, frozen=True):
    authority: bytes = b""

    def __repr__(self) -> str:
        return f"Secret({self.name!r})"  # Without the key.


class Webhook(Struct, frozen=True):
    name: str
    host: str  # What the API server expects the certificate to name.
    namespace: str | None  # Of its Service. None if it has a URL.
    bundle: Bundle


class Configuration(ApiObject, frozen=True):
    webhooks: tuple[Webhook, ...] = ()


class _SecretBody(wire.Partial):
    class Data(Struct):
        authority: bytes | None = field(default=None, name=AUTHORITY)

    data: Data = field(default_factory=Data)


class _Service(Struct):
    name: str
    namespace: str


class _ClientConfig(Struct, rename="camel"):
    url: str = ""
    service: _Service | None = None
    ca_bundle: bytes = b""


class _WebhookBody(Struct, rename="camel"):
    name: str
    client_config: _ClientConfig


class _ConfigurationBody(wire.Partial):
    webhooks: tuple[_WebhookBody, ...] = ()


def _to_secret(body: _SecretBody) -> Secret:
    metadata = body.metadata  # Its annotations may hold a copy of the data.
    return Secret(
        metadata.name, metadata.uid, metadata.resource_version, authority=body.data.authority or b""
    )


def _to_webhook(body: _WebhookBody) -> Webhook:
    config, service = body.client_config, body.client_config.service
    bundle = tuple(each + b"\n" for each in _CERTIFICATE.findall(config.ca_bundle))
    if service:
        return Webhook(body.name, f"{service.name}.{service.namespace}.svc", service.namespace, bundle)
    return Webhook(body.name, _host(config.url), None, bundle)


def _host(url: str) -> str:
    """In ASCII, as a certificate needs it. The API server accepts some hosts that none can name."""
    try:
        return (urlsplit(url).hostname or "invalid").encode("idna").decode()
    except ValueError:
        return "invalid"


def _to_configuration(body: _ConfigurationBody) -> Configuration:
    return Configuration(*wire.identity(body.metadata), webhooks=tuple(map(_to_webhook, body.webhooks)))


def _configurations(kind: str) -> Resource[Configuration]:
    plural = f"{kind.lower()}s"
    return Resource("admissionregistration.k8s.io/v1", kind, plural, _ConfigurationBody, _to_configuration)


SECRETS = Resource("v1", "Secret", "secrets", _SecretBody, _to_secret)
CONFIGURATIONS = {
    "node-shuffler-binder": _configurations("ValidatingWebhookConfiguration"),
    "zz-node-shuffler-router": _configurations("MutatingWebhookConfiguration"),
}


async def read_configurations(client: Client) -> list[Configuration]:
    """Those of ours that exist."""
    return [found for name, resource in CONFIGURATIONS.items() if (found := await client.get(resource, name))]


async def store_authority(
    client: Client, secrets: Resource[Secret], secret: Secret | None, authority: bytes
) -> None:
    """Raises ConflictError unless the Secret is still as it was read, or still missing."""
    data = {"data": {AUTHORITY: authority}}
    if secret:
        stored = await client.patch(
            secrets, SECRET, {"metadata": {"resourceVersion": secret.version}, **data}
        )
    else:
        stored = await client.create(secrets, {"metadata": {"name": SECRET}, "type": "Opaque", **data})
    if stored.authority != authority:
        raise AlteredError(f"an admission webhook has undone our write to {secrets.describe(SECRET)}")


async def set_bundles(client: Client, configuration: Configuration, bundles: Mapping[str, Bundle]) -> None:
    """By the webhook's name. Raises ConflictError unless the configuration is still as it was read."""

    def entry(name: str) -> dict[str, Any]:
        change = {"clientConfig": {"caBundle": b"".join(bundles[name])}} if name in bundles else {}
        return {"name": name, **change}

    patch = {
        "metadata": {"resourceVersion": configuration.version},
        "webhooks": [entry(each.name) for each in configuration.webhooks],  # All, to keep their order.
    }
    await client.patch(CONFIGURATIONS[configuration.name], configuration.name, patch, strategic=True)
