"""A webhook's entry in the policy file. The keys are those of KubeAdmiral's webhook configuration."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from shuffler.units import Duration


class TlsConfig(Struct, frozen=True, rename="camel"):
    insecure: bool = False
    server_name: str = ""
    ca_data: bytes = b""  # These three are PEM, and base64 in the file.
    cert_data: bytes = b""
    key_data: bytes = b""

    def __post_init__(self) -> None:
        if bool(self.cert_data) != bool(self.key_data):
            raise ValueError("certData and keyData go together")


class WebhookConfig(Struct, frozen=True, rename="camel"):
    name: Annotated[str, Meta(min_length=1)]
    url_prefix: Annotated[str, Meta(pattern="^https?://[^/]")]
    filter_path: str | None = None  # As in KubeAdmiral, an empty path turns its call off.
    score_path: str | None = None
    select_path: str | None = None
    http_timeout: Duration = Duration(5)
    payload_versions: tuple[str, ...] = ("v1alpha1",)
    tls_config: TlsConfig = TlsConfig()
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    weight: Annotated[int, Meta(ge=0, le=10_000)] = 1
    cache_ttl: Duration = msgspec.field(default=Duration(600), name="cacheTTL")

    def __post_init__(self) -> None:
        if "v1alpha1" not in self.payload_versions:
            raise ValueError("payloadVersions must include v1alpha1")
        if self.cache_ttl.seconds < 1:
            raise ValueError("cacheTTL must be at least 1s")
        if not (self.filter_path or self.score_path or self.select_path):
            raise ValueError("it needs one of filterPath, scorePath and selectPath; / calls urlPrefix itself")
