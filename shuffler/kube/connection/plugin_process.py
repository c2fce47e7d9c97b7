"""The program that `plugin` starts: runs an exec or OIDC credential plugin through the official client.

It is a process of its own because `kubernetes` is large, blocks, and has no timeouts. It reads one JSON
request from stdin, writes one JSON reply to stdout, and imports nothing from `shuffler`.
"""

# mypy: allow-untyped-calls

import base64
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any


def _run_exec(request: dict[str, Any]) -> object:
    # Not through KubeConfigLoader, which swallows the plugin's errors and writes its keys to disk.
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    cluster = request["cluster"]
    if request["authority_file"]:
        authority = Path(request["authority_file"]).read_bytes()
        cluster["certificate-authority-data"] = base64.b64encode(authority).decode()
    return ExecProvider(ConfigNode("exec", request["exec"]), None, ConfigNode("cluster", cluster)).run()


def _run_oidc(config: dict[str, str]) -> object:
    import certifi
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    # With no authority named, the loader would not verify the issuer at all.
    config.setdefault("idp-certificate-authority", os.environ.get("SSL_CERT_FILE") or certifi.where())
    config.setdefault("client-secret", "")
    loader = KubeConfigLoader(
        {
            "current-context": "oidc",
            "contexts": [{"name": "oidc", "context": {"cluster": "oidc", "user": "oidc"}}],
            "clusters": [{"name": "oidc", "cluster": {}}],
            "users": [{"name": "oidc", "user": {"auth-provider": {"name": "oidc", "config": config}}}],
        }
    )
    loader.load_and_set(Configuration())  # Updates `config` if the token has expired.
    return {"token": config["id-token"], "oidc": config}


def main() -> None:
    # The parent kills us well before this, unless it was killed itself. Our process group is our own.
    signal.signal(signal.SIGALRM, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))
    signal.alarm(int(sys.argv[1]))
    request = json.load(sys.stdin)
    try:
        reply = {"status": _run_oidc(request["oidc"]) if "oidc" in request else _run_exec(request)}
    except Exception as error:
        reply = {"error": str(error).removeprefix("exec: ") or type(error).__name__}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
