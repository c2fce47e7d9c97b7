"""The new pods of a busy cluster. Most have a trait that costs the router or the binder more."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from benchmarks.measuring.pods import population
from benchmarks.measuring.pods.population import Replica
from benchmarks.measuring.pods.samples import Kind, Samples, Stage
from benchmarks.replica.nodes import TYPE, ZONE, ZONES
from shuffler.api import keys
from shuffler.api.pods import Rule

_SELECTIVE = [Rule.TURN, Rule.FULL]  # A selector may allow too few nodes for all its workload's pods.
# Of each twenty workloads: how many have this trait, and the rules that may route them.
_MIX = {
    "plain": (7, [Rule.TURN]),
    "high priority": (3, [Rule.TURN, Rule.PREEMPTOR]),
    "node selector": (3, _SELECTIVE),
    "node affinity": (2, _SELECTIVE),
    "route key": (1, [Rule.KEY]),
    "gang": (1, [Rule.KEY]),
    "zone spread": (2, [Rule.TOPOLOGY]),
    "claim": (1, [Rule.DEVICES]),
}
_MARK = "@@"  # Around the name of a blank, while a sample is JSON.
_FIRST_WORKLOAD = 2 * 10**6


def new_pods(nodes: int) -> Iterator[Replica]:
    """They are meant for the nodes in turn, so they keep their spreads and their anti-affinities."""
    traits = [trait for trait, (share, _) in _MIX.items() for _ in range(share)]
    nodes, made = nodes - nodes % ZONES, 0
    for plain, size in population.workloads(_FIRST_WORKLOAD):
        owner = replace(plain, trait=f"{plain.kind}: {traits[plain.number % len(traits)]}")
        for ordinal in range(min(size, nodes)):
            yield Replica(owner, ordinal, made % nodes, Stage.SENT)
            made += 1


def rules_for(pod: Replica) -> list[Rule]:
    return _MIX[pod.owner.trait.partition(": ")[2]][1]


def with_traits(samples: Samples, group: str) -> Samples:
    more = {}
    for kind in Kind:
        for trait in _MIX:
            pods = {stage: _read(pieces) for stage, pieces in samples[kind].items()}
            pods[Stage.SENT] = _as_sent(_read(samples[kind][Stage.QUEUED]), group)
            for stage, pod in pods.items():
                _add_trait(pod, trait)
                if stage is not Stage.SENT:
                    notes = group, _blank("rule"), _blank("scheduler")
                    pod["metadata"]["annotations"] |= dict(zip(keys.ROUTED, notes, strict=True))
            more[f"{kind}: {trait}"] = {
                stage: msgspec.json.encode(pod).decode().split(_MARK) for stage, pod in pods.items()
            }
    return samples | more


def _read(pieces: list[str]) -> Any:
    return msgspec.json.decode(_MARK.join(pieces))


def _blank(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def _as_sent(pod: Any, group: str) -> Any:
    """Without what the API server fills in only after admission."""
    for field in ("uid", "resourceVersion", "creationTimestamp", "generation"):
        pod["metadata"].pop(field, None)
    pod["spec"]["schedulerName"], pod["status"] = group, {}
    return pod


def _add_trait(pod: Any, trait: str) -> None:
    metadata, spec, app = pod["metadata"], pod["spec"], _blank("app")
    if trait == "node selector":
        spec["nodeSelector"] |= {ZONE: "zone-0", TYPE: _blank("type")}
    elif trait == "node affinity":
        term = {"matchExpressions": [{"key": TYPE, "operator": "In", "values": ["type-0", _blank("type")]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec.setdefault("affinity", {})["nodeAffinity"] = required
    elif trait == "high priority":
        spec["priority"] = 1000
    elif trait == "route key":
        metadata["annotations"][keys.ROUTE_KEY] = app
    elif trait == "gang":
        metadata["labels"]["scheduling.x-k8s.io/pod-group"] = app
    elif trait == "zone spread":
        peers = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app.kubernetes.io/name": app}}}
        spec["topologySpreadConstraints"] = [{**peers, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    elif trait == "claim":
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
