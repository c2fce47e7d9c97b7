"""Asks the API server who we are, as `kubectl auth whoami` does."""

import asyncio
from typing import Any

from shuffler.api.objects import ApiObject
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import Resource
from shuffler.kube.wire import Partial

_PATIENCE = 2.0  # Nothing urgent may wait for this.


class _Body(Partial):
    status: dict[str, Any] | None = None


def _to_user(body: _Body) -> ApiObject:
    return ApiObject((body.status or {}).get("userInfo", {}).get("username", ""))


_WHO = Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", _Body, _to_user)


async def who_am_i(client: Client) -> str:
    """Empty if the server does not say."""
    try:
        async with asyncio.timeout(_PATIENCE):
            return (await client.create(_WHO, {"metadata": {}})).name
    except (KubeError, TimeoutError):
        return ""
