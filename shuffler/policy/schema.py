"""What a policy file may hold."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from shuffler.api.objects import SchedulerSpec
from shuffler.api.selector import is_label_key
from shuffler.plugins.webhook_config import WebhookConfig
from shuffler.units import Duration, NodeCount

# Fields of a Scheduler's spec. All who read the Schedulers must see the same groups, file or no file.
ONLY_ON_THE_OBJECT = ("group", "adopts")


class PluginConfig(Struct, frozen=True, rename="camel"):
    name: str
    weight: Annotated[int, Meta(ge=0, le=10_000)] = 1
    args: dict[str, Any] = {}
    timeout: Duration | None = None


class PolicyFile(Struct, frozen=True, rename="camel"):
    api_version: Literal["nodeshuffler.io/v1alpha1"]
    kind: Literal["ShufflerConfiguration"]
    spread_by: tuple[str, ...] = ()
    tolerance: NodeCount | None = None
    schedulers: dict[str, SchedulerSpec] = {}
    plugins: tuple[PluginConfig, ...] = ()
    webhooks: tuple[WebhookConfig, ...] = ()

    def __post_init__(self) -> None:
        for key in self.spread_by:
            if not is_label_key(key):
                raise ValueError(f"spreadBy: {key!r} is neither a label key nor capacity or schedulable")
        names = [webhook.name for webhook in self.webhooks]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"webhooks: two are named {twice[0]}")


EMPTY = PolicyFile("nodeshuffler.io/v1alpha1", "ShufflerConfiguration")
