"""Objects in the API's JSON, read by the real decoders."""

import json

import msgspec

from shuffler.kube.scheduling.nodes import NODE_SUMMARIES
from shuffler.kube.scheduling.pods import POD_SUMMARIES

MARKED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def decode(resource, name, metadata=(), **fields):
    body = {"metadata": {"name": name, "namespace": "ns", "uid": name, **dict(metadata)}, **fields}
    return resource.convert(msgspec.json.decode(json.dumps(body), type=resource.body))


def pod(name="p", cpu="1", *, metadata=(), status=MARKED, claims=(), **spec):
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    spec = {"containers": [{"resources": {"requests": {"cpu": cpu}}}], "volumes": volumes, **spec}
    return decode(POD_SUMMARIES, name, metadata, spec={"schedulerName": "a", **spec}, status=status)


def node(name, cpu="4", **labels):
    status = {"allocatable": {"cpu": cpu, "pods": "110"}}
    return decode(NODE_SUMMARIES, name, {"labels": labels}, status=status)


def node_affinity(*matches):
    required = {"nodeSelectorTerms": [{"matchExpressions": matches}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
