"""A policy without its secrets, and as much of a policy as can be made from that again."""

import re

from shuffler.api.leader_status import PublishedPlugin, PublishedPolicy
from shuffler.errors import InputError
from shuffler.plugins.framework import Framework
from shuffler.plugins.handle import DEFAULT_TIMEOUT, Handle
from shuffler.plugins.interface import DECIDING_POINTS
from shuffler.plugins.registry import Registry
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.policy.schema import PluginConfig
from shuffler.policy.source import Policy
from shuffler.units import NodeCount


def published(policy: Policy) -> PublishedPolicy:
    handles = [each for each in policy.framework.handles if each.has(*DECIDING_POINTS)]
    plugins = tuple(
        _without_secrets(each, policy.entries[each]) for each in handles if each in policy.entries
    )
    extended = tuple(sorted({each.name for each in handles if each.extenders}))
    return PublishedPolicy(
        str(policy.tolerance), policy.spread_by, dict(policy.schedulers), plugins, extended
    )


def _without_secrets(handle: Handle, entry: PluginConfig | WebhookConfig) -> PublishedPlugin:
    has_args = isinstance(entry, PluginConfig) and bool(entry.args)
    return PublishedPlugin(
        handle.name, handle.weight, handle.timeout, isinstance(entry, WebhookConfig), has_args
    )


def published_problem(problem: str, path: str, content: bytes | str) -> str:
    """Why a file was refused. The message may quote the file, and a plugin's own error may quote anything."""
    has_secrets = isinstance(content, bytes) and re.search(b"(?i)webhook|plugin", content.replace(b"\0", b""))
    if not has_secrets:
        return problem
    sections = "schedulers|spreadBy|tolerance|plugins|webhooks"
    section = re.match(rf"policy file {re.escape(path)}: (?:unknown key )?({sections})\b", problem)
    where = f", under {section[1]}," if section else ""
    return f"the cause{where} may quote a secret, so it is only in the leader's log"


def rebuild(found: PublishedPolicy, registry: Registry) -> tuple[Policy, dict[str, str]]:
    """Also says what had to be left out, and why. Raises ValueError if it makes no sense.

    Whoever can write the Lease must not get to run code or send requests here. So a plugin is run only if
    this program offers it by name, and a webhook is never called.
    """
    left_out = {
        f"the extenders of {name}": "this program does not have them"
        for name in found.extended
        if name not in registry.extenders
    }
    if found.schedulers is None:
        left_out["the policy for each scheduler"] = "it is too large to be published"
    ours = Registry(registry.plugins, {n: e for n, e in registry.extenders.items() if n in found.extended})
    handles = ours.built_in(found.spread_by)
    for plugin in found.plugins:
        try:
            handles.append(_start(plugin, ours))
        except InputError as error:
            left_out[f"the {'webhook' if plugin.webhook else 'plugin'} {plugin.name}"] = str(error)
    tolerance = NodeCount.parse(found.tolerance)
    return Policy(tolerance, found.schedulers or {}, Framework(handles), found.spread_by), left_out


def _start(plugin: PublishedPlugin, registry: Registry) -> Handle:
    if plugin.webhook:
        raise InputError("its address and credentials are not published")
    if plugin.has_args:
        raise InputError("its args are not published")
    if not registry.offers(plugin.name):
        raise InputError("this program does not have it")
    return registry.create(plugin.name, {}, weight=plugin.weight, timeout=plugin.timeout or DEFAULT_TIMEOUT)
