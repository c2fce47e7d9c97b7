"""A plugin that asks a server, in KubeAdmiral's scheduler webhook protocol v1alpha1."""

import asyncio
import sys
from collections.abc import Sequence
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
_NODE_BYTES, _VERDICT_BYTES = 384, 256  # What each takes in the cache, besides names.


class WebhookError(Exception):
    """The server gave no verdict. That is never a "no"."""


class _Reply(Struct, rename="camel"):
    error: str | None = None


class _FilterReply(_Reply):
    selected: bool | None = None


class _ScoreReply(_Reply):
    score: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None


class _SelectReply(_Reply, rename="camel"):
    selected_cluster_names: list[str] | None = None


_R = TypeVar("_R", bound=_Reply)


class _Verdicts(Struct):
    node: bytes  # A digest of what they were given for.
    by_question: dict[tuple[str, str], tuple[bytes, Any]] = {}  # By call and scheduler, with its digest.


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
        self._cache = Cache[str, _Verdicts](_MOST_CACHED_BYTES)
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
        return (await self._ask_about(node, scheduler, self._config.score_path, _ScoreReply)).score or 0

    async def _select(self, node: Node, candidates: Sequence[Candidate]) -> list[str]:
        verdicts = self._verdicts(node).by_question
        digest = _digest([(_terms(c.scheduler), c.score) for c in candidates])
        if (cached := verdicts.get(("select", ""))) is None or cached[0] != digest:
            scores = [{"cluster": _cluster(c.scheduler), "score": c.score} for c in candidates]
            reply = await self._post(self._config.select_path, node, {"clusterScores": scores}, _SelectReply)
            selected = set(reply.selected_cluster_names or ())
            if strangers := selected - {c.scheduler.name for c in candidates}:
                raise WebhookError(f"it selected {min(strangers)!r:.80}, which was not offered")
            names = [c.scheduler.name for c in candidates if c.scheduler.name in selected]  # Not its copies.
            cached = verdicts["select", ""] = digest, names
            self._cache.make_room(_VERDICT_BYTES + sys.getsizeof(names))
        return list(cached[1])

    async def _ask_about(self, node: Node, scheduler: Scheduler, path: str | None, shape: type[_R]) -> _R:
        verdicts, question = self._verdicts(node).by_question, (shape.__name__, scheduler.name)
        digest = _digest(_terms(scheduler))
        if (cached := verdicts.get(question)) is None or cached[0] != digest:
            cached = verdicts[question] = (
                digest,
                await self._post(path, node, {"cluster": _cluster(scheduler)}, shape),
            )
            self._cache.make_room(_VERDICT_BYTES)
        reply: _R = cached[1]
        return reply

    def _verdicts(self, node: Node) -> _Verdicts:
        cache, digest = self._cache, _digest([node.uid, node.foreign_labels])
        self.expiry()
        if node.name not in cache or cache[node.name].node != digest:
            return cache.put(node.name, _Verdicts(digest), _NODE_BYTES + len(node.name))
        return cache[node.name]

    async def _post(self, path: str | None, node: Node, fields: dict[str, object], shape: type[_R]) -> _R:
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


def _digest(value: object) -> bytes:
    return blake2b(msgspec.json.encode(value, order="deterministic"), digest_size=12).digest()
