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


class Webhook(Struct, rename="camel"):
    name: str
    client_config: _ClientConfig

    @property
    def bundle(self) -> Bundle:
        return tuple(each + b"\n" for each in _CERTIFICATE.findall(self.client_config.ca_bundle))

    @property
    def host(self) -> str:
        """What a certificate must name, in ASCII. The API server accepts some hosts that none can."""
        if service := self.client_config.service:
            return f"{service.name}.{service.namespace}.svc"
        try:
            return (urlsplit(self.client_config.url).hostname or "invalid").encode("idna").decode()
        except ValueError:
            return "invalid"


class Configuration(ApiObject, frozen=True):
    webhooks: tuple[Webhook, ...] = ()

    def calling(self, namespace: str) -> list[Webhook]:
        """A Service in another namespace leads to other routers, which have another authority."""
        services = ((each, each.client_config.service) for each in self.webhooks)
        return [each for each, service in services if not service or service.namespace == namespace]


class _ConfigurationBody(wire.Partial):
    webhooks: tuple[Webhook, ...] = ()


def _to_secret(body: _SecretBody) -> Secret:
    metadata = body.metadata  # Its annotations may hold a copy of the data.
    return Secret(
        metadata.name, metadata.uid, metadata.resource_version, authority=body.data.authority or b""
    )


def _to_configuration(body: _ConfigurationBody) -> Configuration:
    return Configuration(*wire.identity(body.metadata), webhooks=body.webhooks)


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
