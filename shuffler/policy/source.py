"""Makes the policy from the flags, the file and the plugins that they name."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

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
from shuffler.settings import DEFAULT_TOLERANCE, Settings
from shuffler.units import NodeCount


@dataclass(frozen=True)
class Policy:
    tolerance: NodeCount
    schedulers: Mapping[str, SchedulerSpec]  # Fills in what a Scheduler leaves unset.
    framework: Framework
    spread_by: tuple[str, ...] = ()
    has_args: Mapping[Handle, bool] = field(default_factory=dict)  # Of each that is not built in.

    @property
    def needs_status(self) -> bool:
        return CAPACITY in self.spread_by or SCHEDULABLE in self.spread_by

    @property
    def resources(self) -> dict[Kind, Resource[Node]]:
        """How to read each kind, so that the plugins see all that they need."""
        return BY_KIND_WITH_STATUS if self.needs_status else BY_KIND

    async def close(self, keep: Container[Handle] = ()) -> None:
        for handle in self.framework.handles:
            if isinstance(handle.plugin, Webhook) and handle not in keep:
                await handle.plugin.close()


class PolicySource:
    """Raises InputError if the policy is bad at the start."""

    def __init__(self, settings: Settings, registry: Registry | None) -> None:
        self._settings = settings
        self._registry = registry or Registry()
        # Plugins whose entry has not changed outlive a reload, with whatever they have cached.
        self._instances: list[tuple[PluginConfig | WebhookConfig, Handle]] = []
        self.first_content = self.read() if settings.config else b""
        self._file = self._parse(self.first_content) if settings.config else EMPTY
        self.current = self._build(self._file)

    def read(self) -> bytes | str:
        """The file's content, or why it cannot be read."""
        try:
            return file.read(self._settings.config or "")
        except InputError as error:
            return str(error)

    def load(self, content: bytes | str) -> Policy:
        """The same object as before if nothing has changed. After an InputError, `current` stays."""
        if (parsed := self._parse(content)) != self._file:
            self._file, self.current = parsed, self._build(parsed)
        return self.current

    def under(self, settings: Settings) -> Policy:
        """The same file, with other flags."""
        self._settings = settings
        self.current = self._build(self._file)
        return self.current

    async def close(self) -> None:
        await self.current.close()

    def _parse(self, content: bytes | str) -> PolicyFile:
        if isinstance(content, str):
            raise InputError(content)
        return file.parse(content, self._settings.config or "")

    def _build(self, parsed: PolicyFile) -> Policy:
        """A flag wins over the file."""
        spread_by = tuple(dict.fromkeys(self._settings.spread_by or parsed.spread_by))
        listed = {plugin.name for plugin in parsed.plugins}
        implied = [PluginConfig(name) for name in self._registry.plugins if name not in listed]
        entries: list[PluginConfig | WebhookConfig] = [*implied, *parsed.plugins, *parsed.webhooks]
        self._instances = [(entry, self._instance(entry)) for entry in entries]
        handles = [*self._registry.built_in(spread_by), *(handle for _, handle in self._instances)]
        return Policy(
            self._settings.tolerance or parsed.tolerance or DEFAULT_TOLERANCE,
            parsed.schedulers,
            Framework(handles),
            spread_by,
            {handle: isinstance(each, PluginConfig) and bool(each.args) for each, handle in self._instances},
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


class SchedulerDefaults(PolicySource):
    """Only the file's `schedulers`, for a process that plans nothing and so needs no plugin."""

    def _build(self, parsed: PolicyFile) -> Policy:
        return super()._build(replace(EMPTY, schedulers=parsed.schedulers))
