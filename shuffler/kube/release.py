"""Which release of Kubernetes an API server stands for."""

import re
from http import HTTPStatus

import msgspec

from shuffler.kube.errors import StatusError, UnreachableError
from shuffler.kube.transport import Request, Transport

# What follows is a vendor's, as in v1.33.2-eks-abc and v1.33.2+k3s1.
_RELEASE = re.compile(r"v(\d+\.\d+)\.\d+(-(alpha|beta|rc)\.\d+)?")


class _Info(msgspec.Struct, rename="camel"):
    git_version: str
    emulation_major: str = ""
    emulation_minor: str = ""


async def release_tag(transport: Transport, timeout: float) -> str:
    """The tag of the upstream release whose APIs it serves, such as v1.33.2."""
    response = await transport.send(Request("GET", "/version", timeout))
    if response.status != HTTPStatus.OK:
        raise StatusError(f"cannot get /version: {response.status}", response.status)
    try:
        info = msgspec.json.decode(response.body, type=_Info)
    except msgspec.DecodeError as error:
        raise UnreachableError(f"/version is not that of a Kubernetes API server: {error}") from None
    if not (release := _RELEASE.match(info.git_version)):
        raise UnreachableError(f"/version names no Kubernetes release: {info.git_version!r}")
    # With --emulated-version, a server has only the APIs of an older release.
    emulated = re.match(r"\d+\.\d+", f"{info.emulation_major}.{info.emulation_minor}")
    return f"v{emulated[0]}.0" if emulated and emulated[0] != release[1] else release[0]
