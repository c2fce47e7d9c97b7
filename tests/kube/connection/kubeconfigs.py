"""Pieces of kubeconfigs, and the plainest use of one."""

import base64
import sys

from shuffler.kube.http import connect
from shuffler.kube.transport import Request

GET = Request("GET", "/api", timeout=60)


def document(cluster, user=None, *, name="test", **context):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }


def encoded(pem):
    return base64.b64encode(pem.bytes()).decode()


def certificate_user(leaf):
    return {
        "client-certificate-data": encoded(leaf.cert_chain_pems[0]),
        "client-key-data": encoded(leaf.private_key_pem),
    }


def exec_user(script, **fields):
    """A user whose plugin is this Python script. It answers by calling `issue(token=...)`."""
    entry = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", **fields}
    version = entry["apiVersion"]
    prelude = (
        "import json, os, sys\n"
        "def issue(**status):\n"
        f"    print(json.dumps(dict(apiVersion={version!r}, kind='ExecCredential', status=status)))\n"
    )
    return {"exec": {"command": sys.executable, "args": ["-Sc", prelude + script], **entry}}


async def send_once(path, request=GET):
    async with connect(path) as connection:
        return await connection.send(request)
