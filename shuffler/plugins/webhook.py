"""A plugin that asks a server, in KubeAdmiral's scheduler webhook protocol v1alpha1."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import aiohttp
import msgspec
from msgspec import Meta, Raw, Struct

from shuffler.api.objects import Node, Scheduler
from shuffler.kube.connection.tls import Trust, tls_context
from shuffler.kube.resources import BY_KIND
from shuffler.plugins.interface import Candidate, Refuse
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.runtime.cache import Cache
from shuffler.runtime.timing import NEVER, now

_CONCURRENCY = 16
_LARGEST_REPLY = 2**20
_MOST_CACHED_BYTES = 64 * 2**20


class WebhookError(Exception):
    """The server gave no verdict. That is never a "no"."""


class _Reply(Struct, rename="camel"):
    error: str = ""


class _FilterReply(_Reply):
    selected: bool = False


class _ScoreReply(_Reply):
    score: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] = 0


class _SelectReply(_Reply, rename="camel"):
    selected_cluster_names: frozenset[str] = frozenset()


_R = TypeVar("_R", bound=_Reply)
_T = TypeVar("_T")


class Webhook:
    """It has `filter`, `score` and `select` only if the matching path is set and not empty."""

    def __init__(self, config: WebhookConfig) -> None:
        self._config = config
        tls = config.tls_config
        trust = Trust(
            f"webhook {config.name}", tls.insecure, "caData", "certData and keyData", "its operator"
        )
        self._tls = tls_context(trust, tls.ca_data or None, tls.cert_data or None, tls.key_data or None)
        self._session: aiohttp.ClientSession | None = None
        self._slots = asyncio.Semaphore(_CONCURRENCY)
        self._cache = Cache[bytes, Any](_MOST_CACHED_BYTES)  # Verdicts, by a digest of their question.
        self._expiry = -NEVER
        self.filter = self._filter if config.filter_path else None
        self.score = self._score if config.score_path else None
        self.select = self._select if config.select_path else None

    def expiry(self) -> float:
        """All verdicts expire together, so that one pass over the nodes at that time renews every one."""
        if now() >= self._expiry:
            self._cache.clear()
            self._expiry = now() + self._config.cache_ttl.seconds
        return self._expiry

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _filter(self, node: Node, scheduler: Scheduler) -> Refuse | None:
        reply = await self._ask_about(node, scheduler, self._config.filter_path, _FilterReply)
        return None if reply.selected else Refuse("not selected by the webhook")

    async def _score(self, node: Node, scheduler: Scheduler) -> int:
        return (await self._ask_about(node, scheduler, self._config.score_path, _ScoreReply)).score

    async def _select(self, node: Node, candidates: Sequence[Candidate]) -> list[str]:
        async def ask() -> list[str]:
            fields = {
                "clusterScores": [{"cluster": _cluster(c.scheduler), "score": c.score} for c in candidates]
            }
            reply = await self._post(self._config.select_path, node, fields, _SelectReply)
            offered = [c.scheduler.name for c in candidates]
            if strangers := reply.selected_cluster_names.difference(offered):
                raise WebhookError(f"it selected {min(strangers)!r:.80}, which was not offered")
            return [name for name in offered if name in reply.selected_cluster_names]  # Not its copies.

        return await self._cached(ask, node, "select", [(_terms(c.scheduler), c.score) for c in candidates])

    async def _ask_about(self, node: Node, scheduler: Scheduler, path: str | None, shape: type[_R]) -> _R:
        ask = partial(self._post, path, node, {"cluster": _cluster(scheduler)}, shape)
        return await self._cached(ask, node, shape.__name__, _terms(scheduler))

    async def _cached(self, ask: Callable[[], Awaitable[_T]], node: Node, *terms: object) -> _T:
        question = node.name, node.uid, node.foreign_labels, terms
        key = blake2b(msgspec.json.encode(question, order="deterministic"), digest_size=16).digest()
        self.expiry()
        if (verdict := self._cache.get(key)) is None:
            verdict = await ask()
            self._cache.put(key, verdict, sys.getsizeof(key) + sys.getsizeof(verdict))
        return verdict

    async def _post(self, path: str | None, node: Node, fields: Mapping[str, object], shape: type[_R]) -> _R:
        body = msgspec.json.encode({"schedulingUnit": _scheduling_unit(node), **fields})
        timeout = self._config.http_timeout
        try:
            async with self._slots, asyncio.timeout(timeout.seconds):
                reply = _decode(await self._exchange(path or "", body), shape)
        except TimeoutError:
            raise WebhookError(f"{path} gave no answer within {timeout}") from None
        except aiohttp.ClientError as error:
            raise WebhookError(f"{path} could not be reached: {error}") from None
        except msgspec.DecodeError as error:
            raise WebhookError(f"{path} gave a malformed reply: {error}") from None
        if reply.error:
            raise WebhookError(f"{path} reported: {reply.error}")
        return reply

    async def _exchange(self, path: str, body: bytes) -> bytes:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._tls),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                headers={"Content-Type": "application/json", "Accept": "application/json"},
            )
        url = f"{self._config.url_prefix.rstrip('/')}/{path.lstrip('/')}"
        name = self._config.tls_config.server_name if url.startswith("https:") else None
        async with self._session.post(
            url, data=body, allow_redirects=False, server_hostname=name or None
        ) as response:
            if response.status != HTTPStatus.OK:
                raise WebhookError(f"{path} answered with status {response.status}")
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > _LARGEST_REPLY:
                    raise WebhookError(f"{path} gave a reply of more than 1 MiB")
            return bytes(content)


def _decode(content: bytes, shape: type[_R]) -> _R:
    """As Go does: a key matches in any letter case, the last match wins, and null changes nothing."""
    known = {key.casefold(): key for key in shape.__struct_encode_fields__}
    fields = {
        known[key.casefold()]: value
        for key, value in msgspec.json.decode(content, type=dict[str, Raw]).items()
        if key.casefold() in known and value != Raw(b"null")
    }
    return msgspec.json.decode(msgspec.json.encode(fields), type=shape)


def _scheduling_unit(node: Node) -> dict[str, object]:
    resource = BY_KIND[node.kind]
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "resource": resource.plural,
        "name": node.name,
        "labels": node.labels,
        "annotations": node.annotations,
        "schedulingMode": "Duplicate",
        "maxClusters": 1,
        "currentClusters": [node.owner] if node.owner else [],
    }


def _cluster(scheduler: Scheduler) -> dict[str, object]:
    return {
        "apiVersion": "core.kubeadmiral.io/v1alpha1",
        "kind": "FederatedCluster",
        "metadata": {
            "name": scheduler.name,
            "labels": scheduler.labels,
            "annotations": scheduler.annotations,
        },
        "status": {"conditions": [{"type": kind, "status": "True"} for kind in ("Joined", "Ready")]},
    }


def _terms(scheduler: Scheduler) -> object:
    return scheduler.name, scheduler.labels, scheduler.spec
