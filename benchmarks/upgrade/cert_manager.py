"""Does what the router's manifests ask of cert-manager: a Secret, and `caBundle` in the webhooks."""

import asyncio
import base64
from contextlib import suppress
from typing import Any

import trustme

from shuffler.errors import ShufflerError
from testbed.cluster import Cluster

_GROUP = "cert-manager.io"
_INTERVAL = 1.0


class CertManager:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._authority = trustme.CA()
        self._bundle = _encoded(self._authority.cert_pem)

    async def install(self) -> None:
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for kind in ("Certificate", "Issuer"):
            spec = {
                "group": _GROUP,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            }
            body = {"metadata": {"name": f"{kind.lower()}s.{_GROUP}"}, "spec": spec}
            await self._cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            with suppress(ShufflerError):  # Something has changed meanwhile.
                await self._issue()
                await self._inject()

    async def _issue(self) -> None:
        for certificate in await self._cluster.items(f"/apis/{_GROUP}/v1/certificates"):
            secrets = f"/api/v1/namespaces/{certificate['metadata']['namespace']}/secrets"
            name = certificate["spec"]["secretName"]
            if not await self._cluster.items(f"{secrets}?fieldSelector=metadata.name={name}"):
                leaf = self._authority.issue_cert(*certificate["spec"].get("dnsNames", [name]))
                data = {
                    "tls.crt": _encoded(leaf.cert_chain_pems[0]),
                    "tls.key": _encoded(leaf.private_key_pem),
                }
                await self._cluster.post(secrets, {"metadata": {"name": name}, "data": data})

    async def _inject(self) -> None:
        for kind in ("mutating", "validating"):
            collection = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
            for each in await self._cluster.items(collection):
                metadata, clients = each["metadata"], [hook["clientConfig"] for hook in each["webhooks"]]
                asks = f"{_GROUP}/inject-ca-from" in metadata.get("annotations", {})
                if asks and any(client.get("caBundle") != self._bundle for client in clients):
                    for client in clients:
                        client["caBundle"] = self._bundle
                    await self._cluster.patch(f"{collection}/{metadata['name']}", each)


def _encoded(pem: Any) -> str:
    return base64.b64encode(pem.bytes()).decode()
