"""The API's JSON, and its translation into `shuffler.api.objects`.

Only the fields declared here are decoded, which is how `managedFields` is dropped. What users write
into a custom resource is read leniently, so that one odd object cannot spoil the list that holds it.
"""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from shuffler.api.objects import (
    ApiObject,
    Kind,
    Lease,
    Node,
    NodePartition,
    PartitionStatus,
    Scheduler,
    SchedulerSpec,
)
from shuffler.api.selector import NODE_NAME, Match, NodeSelector, is_label_value
from shuffler.runtime.cache import Interned


class Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None

    @property
    def reference(self) -> tuple[str, str, str]:
        """The first fields of an `ApiObject`. A namespaced one gets the name `namespace/name`."""
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return name, self.uid, self.resource_version


class Partial(Struct, gc=False):
    metadata: Metadata


class SchedulerBody(Partial):
    spec: Any = None
    status: Any = None


class LeaseSpec(Struct, rename="camel"):
    holder_identity: str | None = None
    renew_time: str | None = None
    lease_duration_seconds: int | None = None
    lease_transitions: int = 0


class LeaseBody(Partial):
    spec: LeaseSpec = msgspec.field(default_factory=LeaseSpec)


class PartitionBody(Partial):
    status: PartitionStatus = PartitionStatus()


class _NodeTerm(Struct, rename="camel", omit_defaults=True, gc=False):
    match_expressions: tuple[Match, ...] = ()
    match_fields: tuple[Match, ...] = ()

    @property
    def can_match(self) -> bool:
        """Not if it asks nothing, or has a value that no label may have, as in `Gt -1`."""
        values = (value for match in self.match_expressions for value in match.values)
        return bool(self.match_expressions or self.match_fields) and all(map(is_label_value, values))


class NodeSelectorBody(Struct, rename="camel"):
    node_selector_terms: list[_NodeTerm] | None = None

    def read(self) -> NodeSelector:
        return tuple(
            (*term.match_expressions, *(Match(NODE_NAME, f.operator, f.values) for f in term.match_fields))
            for term in self.node_selector_terms or ()
            if term.can_match
        )


def identity(metadata: Metadata) -> tuple[str, str, str, dict[str, str], dict[str, str]]:
    """The fields of an `ApiObject`."""
    labels, annotations = shared(metadata.labels), shared(metadata.annotations)
    return metadata.name, metadata.uid, metadata.resource_version, labels, annotations


_one_copy = Interned(most_bytes=2**20)


def shared(pairs: dict[str, str] | None) -> dict[str, str]:
    """Nodes repeat each other's labels and annotations, so keep one copy of each string."""
    return {_one_copy[key]: _one_copy[value] for key, value in pairs.items()} if pairs else {}


def to_object(body: Partial) -> ApiObject:
    return ApiObject(*identity(body.metadata))


def to_node(kind: Kind, body: Partial) -> Node:
    return Node(*identity(body.metadata), kind=kind)


def read_spec(fields: object) -> tuple[SchedulerSpec, str | None]:
    """What can be read of a spec, so that its Lease is still heard, and what is wrong with the rest."""
    spec, problem = SchedulerSpec(), None
    for part in [{key: value} for key, value in fields.items()] if isinstance(fields, dict) else [fields]:
        try:
            spec = msgspec.convert(part, SchedulerSpec).filled_from(spec)
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$", "`spec")
    return spec, problem


def to_scheduler(body: SchedulerBody) -> Scheduler:
    spec, problem = read_spec(body.spec or {})
    return Scheduler(
        *identity(body.metadata),
        spec=spec,
        problem=problem,
        last_update=parse_time(body.status.get("lastUpdateTime")) if isinstance(body.status, dict) else None,
        created=parse_time(body.metadata.creation_timestamp),
        deleting=body.metadata.deletion_timestamp is not None,
    )


def to_lease(body: LeaseBody) -> Lease:
    return Lease(
        *identity(body.metadata),
        namespace=body.metadata.namespace,
        holder=body.spec.holder_identity,
        renewed=parse_time(body.spec.renew_time),
        duration=body.spec.lease_duration_seconds,
        transitions=body.spec.lease_transitions,
    )


def to_partition(body: PartitionBody) -> NodePartition:
    return NodePartition(*identity(body.metadata), status=body.status)


def parse_time(text: object) -> datetime | None:
    try:
        time = datetime.fromisoformat(str(text).upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def format_micro_time(time: datetime) -> str:
    """The server refuses a MicroTime without all six digits, which `isoformat` omits when they are zero."""
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
