"""Asks the API server who we are, as `kubectl auth whoami` does."""

import asyncio

import msgspec
from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import Resource
from shuffler.kube.wire import Partial

_PATIENCE = 2.0  # Nothing urgent may wait for this.


class _User(Struct):
    username: str = ""


class _Status(Struct, rename="camel"):
    user_info: _User = msgspec.field(default_factory=_User)


class _Review(Partial):
    status: _Status = msgspec.field(default_factory=_Status)


_REVIEWS = Resource(
    "authentication.k8s.io/v1",
    "SelfSubjectReview",
    "selfsubjectreviews",
    _Review,
    lambda body: ApiObject(body.status.user_info.username),
)


async def who_am_i(client: Client) -> str:
    """Empty if the server does not say."""
    try:
        async with asyncio.timeout(_PATIENCE):
            return (await client.create(_REVIEWS, {"metadata": {}})).name
    except (KubeError, TimeoutError):
        return ""
