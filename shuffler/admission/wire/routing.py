"""What routing reads of a pod, in a review as in a watch, and the other kinds that it needs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct

from shuffler.admission.values import DeviceClass, Key, Match, Requests, Service, Tie, selects
from shuffler.admission.wire.selectors import AffinityBody, AffinityTermBody, SpreadBody, equal_to
from shuffler.api import keys
from shuffler.kube import wire
from shuffler.kube.pods import Owner
from shuffler.kube.resources import Resource

_GANG_KEYS = (  # Labels or annotations.
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io/name",
    "pod-group.scheduling.sigs.k8s.io",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "kueue.x-k8s.io/pod-group-name",
    "godel.bytedance.com/pod-group-name",
    "gang.scheduling.koordinator.sh/name",
    "pod-group-name",
)
_GANG_OF_GANGS = "gang.scheduling.koordinator.sh/groups"  # A JSON list, of namespace/name.
_SPREAD_BY_DEFAULT = ("ReplicaSet", "ReplicationController", "StatefulSet")
_HOST = "kubernetes.io/hostname"
_LONGEST_KEY = 512
_MOST_SELECTED = 16  # Labels of a Service. With fewer it selects more pods, which is safe.
_MOST_RESOURCES, _LONGEST_RESOURCE = 8, 317

# Of every pod with a host port. A kube-scheduler keeps a node's ports as a set. When it takes back a refused
# pod, it takes out the rival's port too, and chooses that node again until the rival is next updated.
PORTS_KEY = Key(Tie.TOPOLOGY, "host ports")


def named_key(
    namespace: str, labels: Mapping[str, str], annotations: Mapping[str, str], pod_group: object
) -> Key | None:
    """Its route key, else its gang. `pod_group` is Kubernetes' own field for a gang."""
    markers = [name for key in _GANG_KEYS if (name := labels.get(key) or annotations.get(key))]
    gang, chosen = pod_group or (markers[0] if markers else None), annotations.get(keys.ROUTE_KEY)
    if not (gang or chosen):
        return None
    text = f"{namespace}/{chosen or gang}"
    if not chosen and (gangs := re.findall(r'"([^"]+)"', annotations.get(_GANG_OF_GANGS, ""))):
        text = min(gangs)
    return Key(Tie.POD_GROUP if pod_group else Tie.GANG if gang else Tie.ROUTE_KEY, text[:_LONGEST_KEY])


def topology_key(
    namespace: str, labels: Mapping[str, str], affinity: AffinityBody | None, spreads: Sequence[SpreadBody]
) -> Key | None:
    """Of several rules, the widest that selects the pod itself counts, since it has the most rivals."""

    def rank(selector: list[Match]) -> tuple[bool, int, bytes]:
        itself = selector and selects(tuple(selector), labels)
        return not itself, len(selector), msgspec.json.encode(selector)

    ranks = [rank(_selector(rule, labels)) for rule in _far_reaching(affinity or AffinityBody(), spreads)]
    return _digested(namespace, min(ranks)[-1]) if ranks else None


def default_spread_key(namespace: str, owners: Sequence[Owner]) -> Key:
    """For a pod that a scheduler's default constraints spread: by its controller, or else by a Service."""
    return _digested(namespace, spreading_controller(owners).encode())


def spreading_controller(owners: Sequence[Owner]) -> str:
    """A UID, if the pod's controller is of a kind whose pods get the default constraints."""
    return next((each.uid for each in owners if each.controller and each.kind in _SPREAD_BY_DEFAULT), "")


def main_requests(requests: Requests) -> Requests:
    """Of a bounded size, also for a pod that is yet to be validated."""
    valid = (each for each in requests if len(each[0]) <= _LONGEST_RESOURCE)
    return tuple(sorted(valid, key=lambda each: "/" in each[0])[:_MOST_RESOURCES])


def _far_reaching(
    affinity: AffinityBody, spreads: Sequence[SpreadBody]
) -> Iterator[AffinityTermBody | SpreadBody]:
    """The rules by which a bind to one node can make a bind to another wrong."""
    yield from (each for each in spreads if each.when_unsatisfiable == "DoNotSchedule")
    if affinity.pod_affinity:
        yield from affinity.pod_affinity.required
    if affinity.pod_anti_affinity:
        yield from (each for each in affinity.pod_anti_affinity.required if each.topology_key != _HOST)


def _selector(rule: AffinityTermBody | SpreadBody, labels: Mapping[str, str]) -> list[Match]:
    """The same before and after the API server merges label keys into it, which it does after admission."""
    apart = set(rule.mismatch_label_keys if isinstance(rule, AffinityTermBody) else ())
    written = rule.label_selector.read() if rule.label_selector else ()
    own = equal_to({key: labels[key] for key in rule.match_label_keys if key in labels})
    kept = (each for each in (*written, *own) if not (each.operator == "NotIn" and each.key in apart))
    matches = {Match(each.key, each.operator, tuple(sorted(each.values))) for each in kept}
    return sorted(matches, key=msgspec.structs.astuple)


def _digested(namespace: str, what: bytes) -> Key:
    return Key(Tie.TOPOLOGY, f"{namespace[:63]} {blake2b(what, digest_size=8).hexdigest()}")


class _DeviceClassSpec(Struct, rename="camel"):
    extended_resource_name: str | None = None


class _DeviceClassBody(wire.Partial):
    spec: _DeviceClassSpec = msgspec.field(default_factory=_DeviceClassSpec)


class _ServiceSpec(Struct):
    selector: dict[str, str] | None = None


class _ServiceBody(wire.Partial):
    spec: _ServiceSpec = msgspec.field(default_factory=_ServiceSpec)


def _to_device_class(body: _DeviceClassBody) -> DeviceClass:
    metadata, resource = body.metadata, body.spec.extended_resource_name or ""
    return DeviceClass(metadata.name, metadata.uid, metadata.resource_version, resource=resource)


def _to_service(body: _ServiceBody) -> Service:
    metadata, selector = body.metadata, tuple(wire.shared(body.spec.selector).items())
    name = f"{metadata.namespace}/{metadata.name}"
    return Service(name, metadata.uid, metadata.resource_version, selector=selector[:_MOST_SELECTED])


DEVICE_CLASSES = Resource(
    "resource.k8s.io/v1", "DeviceClass", "deviceclasses", _DeviceClassBody, _to_device_class, optional=True
)
SERVICES = Resource("v1", "Service", "services", _ServiceBody, _to_service)
