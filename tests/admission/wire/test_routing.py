"""Which pods have the same key, in a review and in the watch."""

import json

import msgspec
import pytest

from shuffler.admission.router.pods import PodBody
from shuffler.admission.values import Tie
from shuffler.admission.wire.binding import binder_pods
from shuffler.api.keys import ROUTE_KEY, ROUTED_BY
from tests.admission.pods import HOST, REQUIRED, ZONE, pod, spread, term

PODS = binder_pods(lambda: 34)
KOORDINATOR = "gang.scheduling.koordinator.sh"


def key(labels=None, annotations=None, namespace="ml", **spec):
    annotations = {ROUTED_BY: "turn"} | (annotations or {})
    metadata = {"namespace": namespace, "labels": {"app": "web"} | (labels or {}), "annotations": annotations}
    body = json.dumps(pod("p", metadata=metadata, **spec))
    in_review = msgspec.json.decode(body, type=PodBody).as_new(namespace).key
    assert PODS.convert(msgspec.json.decode(body, type=PODS.body)).waiter.key == in_review
    return in_review


def spreads(*some):
    return {"topologySpreadConstraints": [each["topologySpreadConstraints"][0] for each in some]}


def test_a_rollouts_replica_sets_share_a_key_unless_their_rule_tells_them_apart():
    old, new, apart = {"hash": "1"}, {"hash": "2"}, spread(ZONE, matchLabelKeys=["hash"])

    assert key(old, **spread(ZONE)) == key(new, **spread(ZONE))
    assert key(old, **apart) != key(new, **apart)
    assert key(old, **spreads(apart, spread(HOST))) == key(new, **spreads(spread(HOST), apart))


def test_a_key_follows_the_namespace_and_the_selector_however_that_is_written():
    written_out = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}

    assert (
        key(**spread(ZONE))
        == key(**spread(HOST, labelSelector=written_out))
        == key(**term("podAffinity", HOST))
    )
    assert key(**spread(ZONE)) not in (key(**spread(ZONE, app="db")), key(namespace="shop", **spread(ZONE)))
    assert key(**term("podAntiAffinity", HOST)) is key(**spread(ZONE, "ScheduleAnyway")) is None


def test_of_several_rules_one_that_selects_the_pod_itself_counts():
    assert key(**spread(ZONE), **term("podAffinity", ZONE, "db")) == key(**spread(ZONE))
    assert key(**spreads(spread(HOST, labelSelector={}), spread(ZONE))) == key(**spread(ZONE))


def test_tenants_that_keep_apart_share_a_key_also_once_the_server_has_merged_their_rule():
    def of(tenant, *merged):
        selector = {"matchExpressions": [{"key": "tenant", "operator": "Exists"}, *merged]}
        rule = {"topologyKey": ZONE, "labelSelector": selector, "mismatchLabelKeys": ["tenant"]}
        return key({"tenant": tenant}, affinity={"podAntiAffinity": {REQUIRED: [rule]}})

    assert of("a") == of("b") == of("a", {"key": "tenant", "operator": "NotIn", "values": ["a"]})


@pytest.mark.parametrize(
    "field", [{"schedulingGroup": {"podGroupName": "job"}}, {"workloadRef": {"name": "a", "podGroup": "b"}}]
)
def test_kubernetes_own_gangs_are_told_from_others(field):
    assert key(**field).tie is Tie.POD_GROUP


def test_koordinators_gangs_of_gangs_share_a_key_across_namespaces():
    def of(namespace, gangs):
        annotations = {f"{KOORDINATOR}/name": "job", f"{KOORDINATOR}/groups": json.dumps(gangs)}
        return key(annotations=annotations, namespace=namespace)

    assert of("a", ["a/job", "b/job"]) == of("b", ["b/job", "a/job"]) != of("b", [])


def test_a_key_is_short_whatever_the_pod_says():
    assert len(key(annotations={ROUTE_KEY: "x" * 200_000}).text) == 512


def test_all_pods_with_host_ports_share_a_key_unless_they_name_one():
    def listening(port):
        return {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": port}]}]}

    assert key(**listening(0)) is None
    assert key(**listening(80)) == key(namespace="shop", **listening(443), **spread(ZONE)) is not None
    assert key(annotations={ROUTE_KEY: "ours"}, **listening(80)).tie is Tie.ROUTE_KEY


def test_requests_that_the_api_server_has_yet_to_refuse_are_left_out():
    body = pod(cpu="-1")
    body["spec"]["containers"][0]["resources"]["requests"]["memory"] = "-1m"
    assert msgspec.convert(body, PodBody).as_new("ml").requests == (("pods", 1),)


def test_no_pod_follows_another_to_the_clusters_own_scheduler_for_a_default_spread_that_it_lacks():
    def unrouted(scheduler):
        return PODS.convert(msgspec.json.decode(json.dumps(pod("p", scheduler)), type=PODS.body)).waiter.key

    assert unrouted("shards").tie is Tie.TOPOLOGY
    assert unrouted("default-scheduler") is None
