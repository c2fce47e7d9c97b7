"""Pods for each routing rule, and where the API server's admission sends them."""

from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from shuffler.api.keys import LABEL
from shuffler.sandbox.kube_scheduler import pod_body

MEMBERS = ["shards", "shards-2", "shards-3", "shards-4"]
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DEVICES = {"resourceClaims": [{"name": "device", "resourceClaimName": "device"}]}


def pods_in(namespace="default"):
    return f"/api/v1/namespaces/{namespace}/pods"


def pod(name=None, scheduler="shards", cpu="100m", *, metadata=None, **spec):
    """Without a name it has a `generateName`, as a controller's pods do."""
    body = pod_body(name, scheduler, cpu)
    body["metadata"] = ({"name": name} if name else {"generateName": "pod-"}) | (metadata or {})
    body["spec"] |= spec
    return body


def term(kind, key, app="web"):
    rule = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {REQUIRED: [rule]}}}


def spread(key, when="DoNotSchedule", app="web", **more):
    rule = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when, **more}
    return {"topologySpreadConstraints": [{"labelSelector": {"matchLabels": {"app": app}}} | rule]}


def add_members(cluster, members=MEMBERS, *, group="shards", nodes=1):
    """Bare Schedulers, with no process behind them. The nodes are named after their owners."""
    for member in members:
        cluster.add_scheduler(member, group=group)
        add_nodes(cluster, member, nodes)


def add_nodes(cluster, owner, count, **labels):
    return cluster.add_nodes(count, prefix=owner, owner=owner, labels={LABEL: owner, **labels})


def dealt(cluster, body, count=8, namespace="default"):
    """Creates the pod `count` times, and counts the scheduler names that are stored."""
    return Counter(cluster.create(pods_in(namespace), body)["spec"]["schedulerName"] for _ in range(count))


def tried(cluster, body, namespace="default"):
    """The pod as a dry run would store it."""
    response = cluster.request("POST", pods_in(namespace), json=body, params={"dryRun": "All"})
    assert response.ok, response.text
    return response.json()


def name_for(cluster, body, namespace="default"):
    return tried(cluster, body, namespace)["spec"]["schedulerName"]


def metric(router, name, **labels):
    families = text_string_to_metric_families(router.get("/metrics"))
    samples = [each for family in families for each in family.samples if each.name == name]
    assert samples, f"there is no {name}"
    return sum(each.value for each in samples if labels.items() <= each.labels.items())
