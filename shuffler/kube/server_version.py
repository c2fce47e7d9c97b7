"""Asks an API server for its release, without a login if it can."""

from contextlib import aclosing
from dataclasses import replace

from shuffler.kube.connection.config import ConnectionConfig
from shuffler.kube.discovery import release_tag
from shuffler.kube.errors import KubeError
from shuffler.kube.http import Connection


async def server_version(settings: ConnectionConfig, timeout: float, *, may_log_in: bool) -> str:
    """Most servers tell anyone. A login may prompt, or use up a refresh token, so it comes last."""
    try:
        return await _ask(replace(settings, provider=None, impersonation=()), timeout)
    except KubeError:  # Not only 401 and 403: a gateway may redirect, or insist on a plugin's certificate.
        if not (may_log_in and settings.provider):
            raise
    return await _ask(settings, timeout)


async def _ask(settings: ConnectionConfig, timeout: float) -> str:
    async with aclosing(Connection(settings)) as connection:
        return await release_tag(connection, timeout)
