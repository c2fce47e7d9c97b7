"""Chooses the cluster and user by kubectl's rules, from kubeconfig files or the pod's service account.

Of a user's credentials the first of these is used: `tokenFile`, `token` or a password, `oidc`, a client
certificate, `exec`. A client certificate is always presented.
"""

import base64
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from shuffler.errors import InputError
from shuffler.kube.connection.config import ConnectionConfig, is_host, read_pem, server_url
from shuffler.kube.connection.exec_plugin import ExecPlugin
from shuffler.kube.connection.kubeconfig_file import AuthProvider, Cluster, User, read_kubeconfig
from shuffler.kube.connection.oidc import OidcProvider
from shuffler.kube.connection.provider import Pem
from shuffler.kube.connection.proxy import parse_proxy, proxy_from_environment

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_INLINE_CONTENT = ("-----BEGIN", "LS0tLS1CRUdJT", "eyJhbGci")  # PEM, PEM in base64, a JWT.


def load_config(kubeconfig: str | None = None, context: str | None = None) -> ConnectionConfig:
    """Take the first of `kubeconfig`, KUBECONFIG, the pod's service account and ~/.kube/config."""
    listed = [_expand(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    default = _expand("~/.kube/config")
    in_pod = bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
    if kubeconfig:
        settings = _from_files([_expand(kubeconfig)], context)
    elif listed:
        # Missing files are skipped, unless all are: going on to another source could pick the wrong cluster.
        settings = _from_files([path for path in listed if _exists(path)] or listed, context)
    elif in_pod and not context and _exists(SERVICE_ACCOUNT / "token"):
        settings = _from_service_account()
    elif _exists(default):
        settings = _from_files([default], context)
    else:
        advice = "pass --kubeconfig or set KUBECONFIG"
        if in_pod and not context:
            advice += ", or give this pod a token with automountServiceAccountToken"
        raise InputError(f"no kubeconfig: {default} does not exist; {advice}")
    return replace(
        settings,
        namespace=pod_namespace() or settings.namespace,
        proxy=settings.proxy or proxy_from_environment(settings.server, os.environ),
    )


def _expand(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for a user with no home


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # Perhaps it does. Reading it will say what is wrong.
        return True


def pod_namespace() -> str:
    """Empty outside a pod."""
    if not os.environ.get("KUBERNETES_SERVICE_HOST"):
        return ""
    try:
        return os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return ""


def _from_service_account() -> ConnectionConfig:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    origin = "the pod's service account"
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return ConnectionConfig(
        origin,
        server_url(address, f"{origin}: KUBERNETES_SERVICE_HOST with KUBERNETES_SERVICE_PORT"),
        authority=SERVICE_ACCOUNT / "ca.crt",
        token_file=SERVICE_ACCOUNT / "token",
    )


def _from_files(paths: list[Path], context_name: str | None) -> ConnectionConfig:
    origin = "kubeconfig " + os.pathsep.join(map(str, paths))
    files = [(path.absolute().parent, read_kubeconfig(path)) for path in paths]
    # The first file to define a name wins, and an entry's paths are relative to its own file.
    contexts = {entry.name: entry.context for _, file in reversed(files) for entry in file.contexts}
    clusters = {
        entry.name: (entry.cluster, base) for base, file in reversed(files) for entry in file.clusters
    }
    users = {entry.name: (entry.user, base) for base, file in reversed(files) for entry in file.users}

    if not contexts:
        raise InputError(f"{origin} is empty or has no contexts; pass your cluster's file with --kubeconfig")
    name = context_name or next((file.current_context for _, file in files if file.current_context), None)
    if name is None or name not in contexts:
        missing = "current-context" if name is None else f"context {name!r}"
        known = ", ".join(map(repr, sorted(contexts)))
        raise InputError(f"{origin} has no {missing}; pass --context with one of {known}")
    context = contexts[name]
    advice = f"which context {name!r} names; add it, or pass another --context"
    if context.cluster not in clusters:
        raise InputError(f"{origin} has no cluster {context.cluster!r}, {advice}")

    cluster, base = clusters[context.cluster]
    settings = replace(_for_cluster(origin, cluster, base), namespace=context.namespace or "default")
    if not context.user:
        return settings
    if context.user not in users:
        raise InputError(f"{origin} has no user {context.user!r}, {advice}")
    user, base = users[context.user]
    settings = replace(settings, impersonation=_impersonation(origin, user))
    # Like kubectl, never send a user's credentials in the clear.
    return _with_user(settings, cluster, user, base) if settings.server.scheme == "https" else settings


def _for_cluster(origin: str, cluster: Cluster, base: Path) -> ConnectionConfig:
    server = server_url(cluster.server, f"{origin}: the cluster's server")
    authority = _pem(
        origin,
        "certificate-authority",
        cluster.certificate_authority_data,
        cluster.certificate_authority,
        base,
    )
    if authority and cluster.insecure_skip_tls_verify:
        raise InputError(
            f"{origin} has both a certificate-authority and insecure-skip-tls-verify; remove one"
        )
    if cluster.tls_server_name and not is_host(cluster.tls_server_name):
        raise InputError(
            f"{origin}: tls-server-name is not a host name; use one from the server's certificate"
        )
    return ConnectionConfig(
        origin,
        server.with_user(None),
        proxy=parse_proxy(cluster.proxy_url, f"{origin}: proxy-url") if cluster.proxy_url else None,
        authority=authority,
        insecure=cluster.insecure_skip_tls_verify,
        tls_server_name=cluster.tls_server_name or None,
        basic=(server.user, server.password or "") if server.user else None,
    )


def _with_user(settings: ConnectionConfig, cluster: Cluster, user: User, base: Path) -> ConnectionConfig:
    origin = settings.origin
    certificate = _pem(
        origin, "client-certificate", user.client_certificate_data, user.client_certificate, base
    )
    key = _pem(origin, "client-key", user.client_key_data, user.client_key, base)
    if certificate and not key:
        raise InputError(f"{origin} has a client-certificate but no client-key; add the key")
    if certificate:
        settings = replace(settings, certificate=certificate, key=key)
    if user.token_file or user.token:
        token_file = _path(origin, "tokenFile", user.token_file, base)
        return replace(settings, token=user.token or None, token_file=token_file)
    if user.username:
        return replace(settings, basic=(user.username, user.password))
    # In client-go a certificate keeps an exec plugin from running, but is sent along with an OIDC token.
    if user.exec and not certificate:
        info = _cluster_info(settings, cluster) if user.exec.provide_cluster_info else None
        return replace(settings, provider=ExecPlugin(origin, user.exec, base, info))
    if user.auth_provider:
        return replace(settings, provider=_oidc(origin, user.auth_provider))
    return settings


def _path(origin: str, field: str, text: str, base: Path) -> Path | None:
    # Messages quote paths, so a key or token pasted in place of one must stop here.
    if not text.isprintable() or text.startswith(_INLINE_CONTENT):
        raise InputError(f"{origin}: {field} is not a path; put its content in a file and name that")
    return base / text if text else None


def _pem(origin: str, field: str, data: str, file: str, base: Path) -> Pem | None:
    if not data:
        return _path(origin, field, file, base)
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InputError(f"{origin}: {field}-data is not base64; copy it again from its source") from None


def _cluster_info(settings: ConnectionConfig, cluster: Cluster) -> dict[str, object]:
    """An ExecCredential's `spec.cluster`."""
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": read_pem(settings.origin, "certificate-authority", settings.authority),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    return {key: value for key, value in info.items() if value} | {"config": extensions.get(_EXEC_EXTENSION)}


def _oidc(origin: str, provider: AuthProvider) -> OidcProvider:
    if provider.name != "oidc":
        raise InputError(
            f"{origin}: auth-provider {provider.name!r} was removed from Kubernetes; "
            "use your provider's exec plugin"
        )
    config, field = provider.config, "idp-certificate-authority"
    # kubectl takes this one path as relative to the working directory.
    authority = _pem(origin, field, config.get(f"{field}-data", ""), config.get(field, ""), Path())
    return OidcProvider(origin, config, authority)


def _impersonation(origin: str, user: User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise InputError(f"{origin}: one of the user's `as` fields holds a control character; remove it")
    return tuple((name, value) for name, value in headers if value)
