"""The policy in force, and its reloading."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shuffler.api.objects import Kind, Node, SchedulerSpec
from shuffler.errors import InputError
from shuffler.kube.resources import BY_KIND, BY_KIND_WITH_STATUS, Resource
from shuffler.plugins.builtin import CAPACITY, SCHEDULABLE
from shuffler.plugins.framework import Framework
from shuffler.plugins.handle import DEFAULT_TIMEOUT, Handle
from shuffler.plugins.registry import Registry
from shuffler.plugins.webhook import Webhook
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.policy import file
from shuffler.policy.schema import EMPTY, PluginConfig, PolicyFile
from shuffler.reporting.metrics import Metrics
from shuffler.runtime.logs import Log
from shuffler.settings import DEFAULT_TOLERANCE, Settings
from shuffler.units import NodeCount

log = Log(__name__)

_POLL = 0.5


@dataclass(frozen=True)
class Policy:
    tolerance: NodeCount
    schedulers: Mapping[str, SchedulerSpec]  # Fills in what a Scheduler leaves unset.
    framework: Framework
    needs_status: bool

    @property
    def resources(self) -> dict[Kind, Resource[Node]]:
        """How to read each kind, so that the plugins see all that they need."""
        return BY_KIND_WITH_STATUS if self.needs_status else BY_KIND


class PolicySource:
    """Raises InputError if the policy is bad at the start. Later, the last good one stays."""

    def __init__(self, settings: Settings, registry: Registry | None, metrics: Metrics) -> None:
        self._settings = settings
        self._registry = registry or Registry()
        self._metrics = metrics
        # Plugins whose entry has not changed outlive a reload, with whatever they have cached.
        self._instances: list[tuple[PluginConfig | WebhookConfig, Handle]] = []
        self._content: bytes | str = file.read(settings.config) if settings.config else b""
        self._file = file.parse(self._content, settings.config) if settings.config else EMPTY
        self.current = self._build(self._file)
        metrics.policy_loaded.set(1)

    async def run(self, on_change: Callable[[], None]) -> None:
        """Compares contents, which also notices a ConfigMap's symlink swap."""
        previous = self._content
        while path := self._settings.config:
            await asyncio.sleep(_POLL)
            content = await asyncio.to_thread(_content_or_problem, path)
            if content == previous != self._content:  # Read twice, so that a half-written file is not taken.
                self._content = content
                await self._reload(content, path, on_change)
            previous = content

    async def close(self) -> None:
        await _close([handle for _, handle in self._instances])

    async def _reload(self, content: bytes | str, path: str, on_change: Callable[[], None]) -> None:
        before = [handle for _, handle in self._instances]
        try:
            if isinstance(content, str):
                raise InputError(content)
            parsed = await asyncio.to_thread(file.parse, content, path)
            policy = self.current if parsed == self._file else await asyncio.to_thread(self._build, parsed)
        except InputError as error:
            self._metrics.policy_loaded.set(0)
            log.warning("Keeping the last good policy", problem=str(error))
            return
        self._metrics.policy_loaded.set(1)
        if policy is not self.current:
            self._file, self.current = parsed, policy
            log.info("Reloaded the policy", file=path)
            on_change()
            await _close([handle for handle in before if handle not in policy.framework.handles])

    def _build(self, parsed: PolicyFile) -> Policy:
        """A flag wins over the file."""
        spread_by = list(dict.fromkeys(self._settings.spread_by or parsed.spread_by))
        listed = {plugin.name for plugin in parsed.plugins}
        implied = [PluginConfig(name) for name in self._registry.plugins if name not in listed]
        entries: list[PluginConfig | WebhookConfig] = [*implied, *parsed.plugins, *parsed.webhooks]
        self._instances = [(entry, self._instance(entry)) for entry in entries]
        handles = [*self._registry.built_in(spread_by), *(handle for _, handle in self._instances)]
        for handle in handles:
            handle.on_failure = self._metrics.plugin_failures(handle.name)
        return Policy(
            self._settings.tolerance or parsed.tolerance or DEFAULT_TOLERANCE,
            parsed.schedulers,
            Framework(handles),
            CAPACITY in spread_by or SCHEDULABLE in spread_by,
        )

    def _instance(self, entry: PluginConfig | WebhookConfig) -> Handle:
        if kept := next((handle for old, handle in self._instances if old == entry), None):
            return kept
        if isinstance(entry, PluginConfig):
            timeout = entry.timeout.seconds if entry.timeout else DEFAULT_TIMEOUT
            return self._registry.create(entry.name, entry.args, weight=entry.weight, timeout=timeout)
        webhook = Webhook(entry)
        options: dict[str, Any] = {
            "ignore_failure": entry.failure_policy == "Ignore",
            "expiry": webhook.expiry,
        }
        # A webhook times each request itself, so that waiting for a free connection does not count.
        return self._registry.handle(entry.name, webhook, weight=entry.weight, timeout=None, **options)


def _content_or_problem(path: str) -> bytes | str:
    try:
        return file.read(path)
    except InputError as error:
        return str(error)


async def _close(handles: list[Handle]) -> None:
    for handle in handles:
        if isinstance(handle.plugin, Webhook):
            await handle.plugin.close()
