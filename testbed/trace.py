"""The nodes and pods of a GPU cluster: rows of a production trace, or seeded ones of the same shape.

The trace is Alibaba's, published with "Beware of Fragmentation: Scheduling GPU-Sharing Workloads with
Fragmentation Gradient Descent" (Weng et al., USENIX ATC 2023). Its files are in `data/csv` of
github.com/hkust-adsl/kubernetes-scheduler-simulator. The seeded rows follow its rounded proportions.
"""

import csv
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from shuffler.errors import InputError
from testbed.nodes import node_body

NODE_FILE = "openb_node_list_all_node.csv"
POD_FILE = "openb_pod_list_gpuspec33.csv"
_PODS_PER_NODE = 110
_MODEL = "example.com/gpu-model"

_CREDIT = (
    "Alibaba's GPU trace, from \"Beware of Fragmentation: Scheduling GPU-Sharing Workloads with "
    'Fragmentation Gradient Descent" (Weng et al., USENIX ATC 2023)'
)
_GPU = "example.com/gpu-milli"

_NODE_COUNT, _POD_COUNT = 1523, 8152
# Each with its weight. Cores, GiB, cards and their model:
_MACHINES = {
    (96, 384, 8, "G2"): 36,
    (104, 512, 2, "T4"): 27,
    (32, 256, 0, ""): 11,
    (96, 512, 0, ""): 9,
    (16, 120, 2, "P100"): 9,
    (128, 768, 8, "G3"): 3,
    (32, 128, 4, "V100M16"): 3,
    (96, 768, 8, "V100M32"): 2,
}
# Cores, GiB and thousandths of a card:
_SIZES = {
    (12, 48, 1000): 48,
    (20, 52, 0): 13,
    (3, 6, 810): 13,
    (8, 30, 470): 11,
    (4, 16, 280): 10,
    (6, 24, 620): 4,
    (24, 96, 4000): 0.4,
    (64, 256, 8000): 0.5,
}
_ALLOWED = {"": 67, "T4": 18, "G2": 5, "P100": 4, "V100M16|V100M32": 3, "P100|V100M16|V100M32": 2, "G3": 1}

T = TypeVar("T")


@dataclass(frozen=True)
class TraceNode:
    name: str
    millicores: int
    mib: int
    milligpus: int
    model: str

    def body(self) -> dict[str, object]:
        amounts = {**_amounts(self), "pods": str(_PODS_PER_NODE)}
        ready = {"type": "Ready", "status": "True"}
        return {
            **node_body(self.name, labels={_MODEL: self.model} if self.model else {}),
            "status": {"capacity": amounts, "allocatable": amounts, "conditions": [ready]},
        }


@dataclass(frozen=True)
class TracePod:
    name: str
    millicores: int
    mib: int
    milligpus: int
    models: frozenset[str]  # Empty if any node will do.

    def body(self, scheduler: str) -> dict[str, object]:
        resources = {"requests": _amounts(self), "limits": {_GPU: self.milligpus} if self.milligpus else {}}
        spec: dict[str, object] = {
            "schedulerName": scheduler,
            "containers": [{"name": "main", "image": "pause", "resources": resources}],
        }
        if self.models:
            term = {"matchExpressions": [{"key": _MODEL, "operator": "In", "values": sorted(self.models)}]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec["affinity"] = {"nodeAffinity": required}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": self.name}, "spec": spec}


@dataclass(frozen=True)
class Trace:
    source: str
    nodes: list[TraceNode]
    pods: list[TracePod]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(_CREDIT, _rows(folder / NODE_FILE, _node), _rows(folder / POD_FILE, _pod))

    @classmethod
    def seeded(cls) -> Self:
        rng = random.Random(0)
        nodes = [
            TraceNode(f"node-{index:04}", 1000 * cores, 1024 * gib, 1000 * cards, model)
            for index, (cores, gib, cards, model) in enumerate(_draw(rng, _MACHINES, _NODE_COUNT))
        ]
        sizes, allowed = _draw(rng, _SIZES, _POD_COUNT), _draw(rng, _ALLOWED, _POD_COUNT)
        pods = [
            TracePod(
                f"pod-{index:04}",
                1000 * cores + rng.randrange(-400, 401, 200),
                1024 * gib,
                milligpus,
                _models(allowed[index] if milligpus else ""),
            )
            for index, (cores, gib, milligpus) in enumerate(sizes)
        ]
        return cls(f"seeded rows in the shape of {_CREDIT}", nodes, pods)

    def sample(self, every: int, offset: int) -> "Trace":
        nodes, pods = self.nodes[offset::every], self.pods[offset::every]
        if not (nodes and pods):
            raise InputError(
                f"--offset {offset} leaves nothing of {len(self.nodes)} nodes and {len(self.pods)} pods"
            )
        return Trace(self.source, nodes, pods)


def _amounts(row: TraceNode | TracePod) -> dict[str, str]:
    gpus = {_GPU: str(row.milligpus)} if row.milligpus else {}
    return {"cpu": f"{row.millicores}m", "memory": f"{row.mib}Mi", **gpus}


def _draw(rng: random.Random, weights: Mapping[T, float], count: int) -> list[T]:
    return rng.choices(list(weights), list(weights.values()), k=count)


def _models(text: str) -> frozenset[str]:
    return frozenset(filter(None, text.split("|")))


def _node(row: Mapping[str, str]) -> TraceNode:
    return TraceNode(
        row["sn"], int(row["cpu_milli"]), int(row["memory_mib"]), 1000 * int(row["gpu"]), row["model"]
    )


def _pod(row: Mapping[str, str]) -> TracePod:
    milligpus = int(row["num_gpu"]) * int(row["gpu_milli"])
    return TracePod(
        row["name"], int(row["cpu_milli"]), int(row["memory_mib"]), milligpus, _models(row["gpu_spec"])
    )


def _rows(file: Path, convert: Callable[[Mapping[str, str]], T]) -> list[T]:
    try:
        with file.open(newline="") as lines:
            return [convert(row) for row in csv.DictReader(lines, restval="")]
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{file} has no column {error}") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{file} has a bad row: {error}") from None
