"""What the binder keeps of a pod is bounded, whatever the pod's size."""

import msgspec
import pytest

from shuffler.admission.wire.binding import binder_pods
from tests.admission.pods import pod

PODS = binder_pods(lambda: 34)


def read(**spec):
    body = pod("p", metadata={"namespace": "default"}, **spec)
    return PODS.convert(msgspec.json.decode(msgspec.json.encode(body), type=PODS.body))


def claims(*names):
    return [{"name": "v", "persistentVolumeClaim": {"claimName": name}} for name in names]


def test_the_spreads_of_a_pod_share_its_node_selector():
    spreads = [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} for key in "ab"]
    one, other = read(topologySpreadConstraints=spreads, nodeSelector={"a": "b"}).terms.spreads
    assert one.node_selectors
    assert one.node_selectors is other.node_selectors


def test_a_gated_pod_needs_nothing_yet():
    assert read(schedulingGates=[{"name": "later"}], volumes=claims("data")).needs is None


MANY = range(5000)
VAST = {
    "claims": {"volumes": claims(*map(str, MANY))},
    "ports": {"containers": [{"ports": [{"hostPort": number} for number in MANY]}]},
    "resources": {"containers": [{"resources": {"requests": {f"a.io/{number}": "1" for number in MANY}}}]},
}


@pytest.mark.parametrize("kind", VAST)
def test_a_pod_with_too_many_of_something_is_read_in_part(kind):
    kept = read(**VAST[kind])
    assert kept.terms is None
    assert len(kept.claims) + len(kept.needs.ports) + len(kept.needs.requests) < 1100
    assert dict(kept.needs.requests)["pods"]


def test_no_name_is_kept_at_any_length():
    long = "x" * 100_000
    containers = [{"ports": [{"hostPort": 1, "hostIP": long}]}]
    assert len(repr(read(schedulerName=long, volumes=claims(long), containers=containers))) < 2000
