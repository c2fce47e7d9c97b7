"""Which nodes a pod is headed for, from its JSON and that of its claims."""

import msgspec
import pytest

from shuffler.kube.claims import BIND_COMPLETED, RESOURCE_CLAIMS, SELECTED_NODE, VOLUME_CLAIMS
from shuffler.partitions.handoff.heading import PODS, Claims, Doubt, Heading, heading_of
from tests.simulation.api import merge

NOMINATED = {"status": {"nominatedNodeName": "a"}}
WITH_VOLUME = {"spec": {"volumes": [{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "data"}}]}}
WITH_DEVICE = {"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "data"}]}}
WITH_TEMPLATE = {"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]}}
TERMINATING = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
RESERVED = {"status": {"reservedFor": [{"resource": "pods", "uid": "uid"}]}}
IN_RACK = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["1"]}]}


def read(resource, name, *parts):
    body = {"metadata": {"namespace": "team", "name": name, "uid": "uid"}}
    for part in parts:
        body = merge(body, part)
    return resource.convert(msgspec.json.decode(msgspec.json.encode(body), type=resource.body))


def judge(*parts, claims=None):
    return heading_of(read(PODS, "web", *parts), claims or Claims())


def headed_for(*nodes, doubt=None):
    return Heading("team/web", frozenset(nodes), doubt)


def marked(reason="Unschedulable"):
    return {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}}


def volume(annotations, name="data", namespace="team", **spec):
    claim = read(VOLUME_CLAIMS, name, {"metadata": {"annotations": annotations}, "spec": spec})
    return Claims(volumes={f"{namespace}/{name}": claim})


def device(*parts):
    return Claims(resources={"team/data": read(RESOURCE_CLAIMS[0], "data", *parts)})


def named(node, operator="In"):
    return {"matchFields": [{"key": "metadata.name", "operator": operator, "values": [node]}]}


def allocated(*terms, field="nodeSelector"):
    return {"status": {"allocation": {field: {"nodeSelectorTerms": terms}} if terms else {}}}


@pytest.mark.parametrize("state", [{}, marked("SchedulingGated")], ids=["new", "its gates just lifted"])
def test_a_pod_that_shows_nothing_may_hold_any_node(state):
    assert judge(state) == headed_for(doubt=Doubt.UNMARKED)


@pytest.mark.parametrize("reason", ["Unschedulable", "SchedulerError"])
def test_a_failed_attempt_lifts_the_doubt(reason):
    assert judge(marked(reason)) == headed_for()


@pytest.mark.parametrize("spec", [{"schedulingGroup": {"podGroupName": "g"}}, {"workloadRef": {"name": "w"}}])
def test_a_member_of_a_gang_holds_only_the_node_that_it_is_nominated_to(spec):
    assert judge({"spec": spec}) == headed_for()
    assert judge({"spec": spec}, NOMINATED) == headed_for("a")


@pytest.mark.parametrize("state", [marked(), {}], ids=["preempting", "binding"])
def test_a_nominated_pod_holds_that_node(state):
    assert judge(NOMINATED, state) == headed_for("a")


@pytest.mark.parametrize(
    "state",
    [TERMINATING, {"spec": {"nodeName": "a"}}, {"status": {"phase": "Failed"}}, WITH_DEVICE, WITH_TEMPLATE],
    ids=["terminating", "bound", "failed", "its claim is missing", "its claim is not made yet"],
)
def test_a_pod_that_cannot_be_bound_holds_nothing_though_it_is_nominated(state):
    assert judge(NOMINATED, state) is None


@pytest.mark.parametrize("state", [{}, marked(), marked("SchedulerError")])
def test_a_pod_holds_the_node_that_its_volume_is_being_made_for(state):
    assert judge(WITH_VOLUME, state, claims=volume({SELECTED_NODE: "a"})) == headed_for("a")


def test_so_does_one_with_a_generic_ephemeral_volume():
    pod = {"spec": {"volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}]}}
    assert judge(pod, claims=volume({SELECTED_NODE: "a"}, "web-scratch")) == headed_for("a")


def test_a_pod_holds_both_nodes_if_its_traces_disagree():
    assert judge(WITH_VOLUME, NOMINATED, claims=volume({SELECTED_NODE: "b"})) == headed_for("a", "b")


@pytest.mark.parametrize(
    "claims",
    [
        Claims(),
        volume({}),
        volume({SELECTED_NODE: "a", BIND_COMPLETED: "yes"}, volumeName="v"),
        volume({SELECTED_NODE: "a"}, namespace="another"),
    ],
    ids=["missing", "no node selected", "bound", "another namespace's"],
)
def test_any_other_volume_claim_says_nothing(claims):
    assert judge(WITH_VOLUME, claims=claims) == headed_for(doubt=Doubt.UNMARKED)
    assert judge(WITH_VOLUME, marked(), claims=claims) == headed_for()


@pytest.mark.parametrize(
    "pod",
    [
        WITH_DEVICE,
        WITH_TEMPLATE | {"status": {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "data"}]}},
        {"spec": {"resourceClaims": [{"name": "gpu", "source": {"resourceClaimName": "data"}}]}},
    ],
    ids=["by name", "from a template", "as in 1.30"],
)
@pytest.mark.parametrize("field", ["nodeSelector", "availableOnNodes"])
def test_a_pod_holds_the_node_of_the_devices_that_it_has_reserved(pod, field):
    assert judge(pod, claims=device(RESERVED, allocated(named("a"), field=field))) == headed_for("a")


@pytest.mark.parametrize("terms", [(), (IN_RACK,), (named("a"), IN_RACK), (named("a", "NotIn"),)])
def test_devices_that_name_no_node_leave_a_doubt_that_only_a_nomination_lifts(terms):
    claims = device(RESERVED, allocated(*terms))
    assert judge(WITH_DEVICE, marked(), claims=claims) == headed_for(doubt=Doubt.RESERVED)
    assert judge(WITH_DEVICE, NOMINATED, claims=claims) == headed_for("a")


def test_devices_that_only_other_pods_have_reserved_say_nothing():
    claims = device(allocated(named("a")), {"status": {"reservedFor": [{"uid": "another"}]}})
    assert judge(WITH_DEVICE, marked(), claims=claims) == headed_for()


def test_a_resource_claim_that_is_being_deleted_stops_a_pod_unless_that_has_reserved_it():
    assert judge(WITH_DEVICE, claims=device(TERMINATING)) is None
    assert judge(WITH_DEVICE, claims=device(TERMINATING, RESERVED, allocated(named("a")))) == headed_for("a")


def test_a_template_that_needs_no_claim_does_not_stop_a_pod():
    pod = WITH_TEMPLATE | {"status": {"resourceClaimStatuses": [{"name": "gpu"}]}}
    assert judge(pod) == headed_for(doubt=Doubt.UNMARKED)


def test_claims_that_cannot_be_read_are_not_missing_and_cast_doubt_only_on_their_pods():
    unread = Claims(None, None)
    assert judge(WITH_DEVICE, marked(), claims=unread) == headed_for(doubt=Doubt.UNREAD)
    assert judge(WITH_VOLUME, NOMINATED, claims=unread) == headed_for("a", doubt=Doubt.UNREAD)
    assert judge(WITH_TEMPLATE, claims=unread) is None
    assert judge(marked(), claims=unread) == headed_for()


@pytest.mark.parametrize("reason", ["Unschedulable", "SchedulerError"])
def test_a_drain_keeps_no_message_of_a_scheduler(reason):
    message = 'binder.nodeshuffler.io" denied the request: ' + "x" * 100_000
    mark = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    pod = read(PODS, "web", {"status": {"conditions": [mark]}})
    assert heading_of(pod, Claims()).doubt is None
    assert len(repr(pod)) < 1000
