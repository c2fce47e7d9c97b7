"""The kubeconfig file format, decoded as kubectl decodes it.

The `kubernetes` package reads neither UTF-16 nor tab-indented JSON, and its errors quote the file, secrets
and all. No message here holds a value from the file other than a name.
"""

from pathlib import Path

import msgspec

from shuffler.errors import InputError
from shuffler.yaml_reader import YamlError, YamlReader, as_utf8


class Extension(msgspec.Struct, frozen=True):
    name: str
    extension: object = None


class Cluster(msgspec.Struct, frozen=True, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(msgspec.Struct, frozen=True):
    name: str
    value: str = ""


class Exec(msgspec.Struct, frozen=True, rename="camel"):
    api_version: str
    command: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(msgspec.Struct, frozen=True):
    name: str
    config: dict[str, str] = {}


class User(msgspec.Struct, frozen=True, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(msgspec.Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class NamedCluster(msgspec.Struct, frozen=True):
    name: str
    cluster: Cluster = Cluster()


class NamedUser(msgspec.Struct, frozen=True):
    name: str
    user: User = msgspec.field(default_factory=User)


class NamedContext(msgspec.Struct, frozen=True):
    name: str
    context: Context = Context()


class Kubeconfig(msgspec.Struct, frozen=True, rename="kebab"):
    current_context: str = ""
    clusters: tuple[NamedCluster, ...] = ()
    users: tuple[NamedUser, ...] = ()
    contexts: tuple[NamedContext, ...] = ()

    def __post_init__(self) -> None:
        for kind in ("clusters", "users", "contexts"):
            seen = set()
            for entry in getattr(self, kind):
                if entry.name in seen:
                    raise ValueError(f"two {kind} are named {entry.name!r}")
                seen.add(entry.name)


def read_kubeconfig(path: Path) -> Kubeconfig:
    """An empty file is an empty kubeconfig, since it may be one of several."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"cannot read kubeconfig {path}: {error.strerror}; check --kubeconfig or KUBECONFIG"
        ) from None
    try:
        documents = YamlReader(as_utf8(content), last_key_wins=True).documents()
        first = next((value for value, _ in documents), None)
        return msgspec.convert(_without_nulls(first) or {}, Kubeconfig)
    except YamlError as error:
        cause = f"not valid YAML at line {error.line}, column {error.column}: {error.problem}"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"kubeconfig {path} is malformed: {cause}; correct it or pass another with --kubeconfig")


def _without_nulls(value: object) -> object:
    """kubectl writes `null` for an empty list, and reads it anywhere as "not set"."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value  # From `!!binary`.
