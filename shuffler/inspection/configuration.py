"""The settings and the policy that a command judges by: the leader's, unless a flag imagines others.

The leader publishes no webhook and no plugin's arguments, so an edit to only those cannot be noticed in an
imagined file. The plan may then leave drift that the real reload would not.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from shuffler.api.leader_status import LeaderStatus, PublishedPolicy
from shuffler.api.objects import Lease
from shuffler.kube.election import LEASE_NAME
from shuffler.plugins.registry import Registry
from shuffler.policy.published import published, rebuild
from shuffler.policy.source import Policy, PolicySource
from shuffler.settings import Settings
from shuffler.units import Duration, NodeCount

_POLICY_FLAGS = ("config", "tolerance", "spread_by")


@dataclass(frozen=True, slots=True)
class Configuration:
    settings: Settings
    policy: Policy
    source: str = "the controller's own"  # Goes after "The policy is".
    warnings: Sequence[str] = ()
    caveat: str = ""  # Ends a conclusion, if some of the policy cannot be run from here.
    imagined: bool = False  # A flag makes it differ from the one in force, or may.
    edited: bool = False  # It differs for sure, which a leader would take for a reason to plan exactly.


class Given:
    """What the user gave a command. A bad policy file is refused here, before any cluster is asked."""

    def __init__(self, flags: Mapping[str, Any], registry: Registry | None) -> None:
        self.flags = flags  # The fields of `Settings` that were set.
        self.settings = Settings(**flags)
        self.registry = registry or Registry()
        self.source = PolicySource(self.settings, registry)

    async def aclose(self) -> None:
        """Its webhooks cannot be called afterwards."""
        await self.source.current.close()


def configured(given: Given, lease: Lease | None) -> Configuration:
    """`lease` is the leader's."""
    try:
        status = LeaderStatus.of(lease)
        return _as_published(given, status, lease.holder) if lease and status else _as_given(given)
    except ValueError as error:
        warning = f"the policy on the Lease {LEASE_NAME} cannot be read, and is left out: {error!s:.200}"
        return _as_given(given, warning)


def _as_given(given: Given, *warnings: str) -> Configuration:
    origin = f"from {names}" if (names := _policy_flags(given.flags)) else "the default"
    source = f"{origin}, as no controller's was found"
    return Configuration(given.settings, given.source.current, source, warnings)


def _as_published(given: Given, status: LeaderStatus, holder: str | None) -> Configuration:
    flags, theirs = given.flags, _settings_of(status)
    settings, left_out = Settings(**theirs | dict(flags)), dict[str, str]()
    wanted = _with_flags(status.policy, flags)
    if settings.config:
        policy = given.source.under(settings)
    else:
        policy, left_out = rebuild(wanted, given.registry)
    edited = bool(settings.config) and not _alike(published(policy), wanted)
    imagined = edited or wanted != status.policy
    source = _published_by(status, holder)
    warnings = [
        f"{what} cannot be run from here: {why}; pass the policy file in --config, or use the web page"
        for what, why in left_out.items()
    ]
    if imagined:
        source = f"a what-if from {_policy_flags(flags)}, and not {source}"
    elif settings.config and any(each.webhook or each.has_args for each in wanted.plugins):
        imagined = True
        source = (
            f"from --config. Its webhooks and args cannot be compared with those of {source}. "
            "If they differ, a reload gets an exact plan"
        )
    winning = _policy_flags({name: value for name, value in theirs.items() if name not in flags})
    if settings.config and winning:
        warnings.append(f"the controller runs with {winning}, which wins over {settings.config}")
    caveat = f"This leaves out {' and '.join(left_out)}, and so may be wrong." if left_out else ""
    return Configuration(settings, policy, source, warnings, caveat, imagined, edited)


def _published_by(status: LeaderStatus, holder: str | None) -> str:
    if not status.elected:
        return f"the one that {status.holder} has published, which takes no Lease and so may have stopped"
    return (
        f"the one that {status.holder} {'has published' if holder == status.holder else 'had while it led'}"
    )


def _settings_of(status: LeaderStatus) -> dict[str, Any]:
    """Those of its flags that a look at the cluster depends on."""
    parsers: dict[str, Callable[[str], object]] = {
        "scheduler-timeout": lambda text: Duration.parse(text).seconds,
        "require-heartbeat": lambda text: text == "true",
        "tolerance": NodeCount.parse,
        "spread-by": lambda text: tuple(text.split(",")),
    }
    given = parsers.keys() & status.flags.keys()
    return {name.replace("-", "_"): parsers[name](status.flags[name]) for name in given}


def _with_flags(policy: PublishedPolicy, flags: Mapping[str, Any]) -> PublishedPolicy:
    return msgspec.structs.replace(
        policy,
        tolerance=str(flags.get("tolerance", policy.tolerance)),
        spread_by=tuple(dict.fromkeys(flags.get("spread_by", policy.spread_by))),
    )


def _alike(ours: PublishedPolicy, theirs: PublishedPolicy) -> bool:
    """As far as can be told."""
    return theirs == (msgspec.structs.replace(ours, schedulers=None) if theirs.schedulers is None else ours)


def _policy_flags(flags: Mapping[str, Any]) -> str:
    return " and ".join(f"--{name.replace('_', '-')}" for name in _POLICY_FLAGS if flags.get(name))
