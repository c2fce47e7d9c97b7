"""Makes the policy from the flags, the file and the plugins that they name."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from shuffler.api.objects import Kind, Node, SchedulerSpec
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

_Entry = PluginConfig | WebhookConfig


@dataclass(frozen=True)
class Policy:
    tolerance: NodeCount
    schedulers: Mapping[str, SchedulerSpec]  # Fills in what a Scheduler leaves unset.
    framework: Framework
    spread_by: tuple[str, ...] = ()
    entries: Mapping[Handle, _Entry] = field(default_factory=dict)  # Of each that is not built in.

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
        self._path = settings.config or ""
        self.first_content = self.read() if self._path else b""
        self._file = file.parse(self.first_content, self._path) if self._path else EMPTY
        self.current = self._build(self._file, {})

    def read(self) -> bytes | str:
        return file.read(self._path)

    def load(self, content: bytes | str) -> Policy:
        """The same object as before if nothing has changed. After an InputError, `current` stays."""
        if (parsed := file.parse(content, self._path)) != self._file:
            self._file, self.current = parsed, self._build(parsed, self.current.entries)
        return self.current

    def under(self, settings: Settings) -> Policy:
        """The same file, with other flags."""
        self._settings = settings
        self.current = self._build(self._file, self.current.entries)
        return self.current

    def _build(self, parsed: PolicyFile, before: Mapping[Handle, _Entry]) -> Policy:
        """A flag wins over the file. A plugin whose entry is as `before` lives on, with its cache."""
        spread_by = tuple(dict.fromkeys(self._settings.spread_by or parsed.spread_by))
        listed = {plugin.name for plugin in parsed.plugins}
        implied = [PluginConfig(name) for name in self._registry.plugins if name not in listed]
        wanted: list[_Entry] = [*implied, *parsed.plugins, *parsed.webhooks]
        entries, unused = dict[Handle, _Entry](), dict(before)
        for entry in wanted:
            handle = next((each for each, old in unused.items() if old == entry), None) or self._start(entry)
            unused.pop(handle, None)
            entries[handle] = entry
        framework = Framework([*self._registry.built_in(spread_by), *entries])
        tolerance = self._settings.tolerance or parsed.tolerance or DEFAULT_TOLERANCE
        return Policy(tolerance, parsed.schedulers, framework, spread_by, entries)

    def _start(self, entry: _Entry) -> Handle:
        if isinstance(entry, PluginConfig):
            timeout = entry.timeout.seconds if entry.timeout else DEFAULT_TIMEOUT
            return self._registry.create(entry.name, entry.args, weight=entry.weight, timeout=timeout)
        webhook, ignore = Webhook(entry), entry.failure_policy == "Ignore"
        # A webhook times each request itself, so that waiting for a free connection does not count.
        return self._registry.handle(
            entry.name,
            webhook,
            weight=entry.weight,
            timeout=None,
            ignore_failure=ignore,
            expiry=webhook.expiry,
        )


class SchedulerDefaults(PolicySource):
    """Only the file's `schedulers`, for a process that plans nothing and so needs no plugin."""

    def _build(self, parsed: PolicyFile, before: Mapping[Handle, _Entry]) -> Policy:
        return super()._build(replace(EMPTY, schedulers=parsed.schedulers), before)
