"""Label selectors match as Kubernetes' do. tests/crds/ checks which ones are refused."""

import msgspec
import pytest

from shuffler.selector import LabelSelector

NODES = {"bare": {}, "empty": {"gpu": ""}, "a100": {"gpu": "a100", "zone": "a"}, "t4": {"gpu": "t4"}}


def gpu(operator, *values):
    return {"matchExpressions": [{"key": "gpu", "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("fields", "matching"),
    [
        ({}, {"bare", "empty", "a100", "t4"}),
        ({"matchLabels": {"gpu": "t4"}}, {"t4"}),
        ({"matchLabels": {"gpu": ""}}, {"empty"}),
        ({"matchLabels": {"gpu": "t4", "zone": "a"}}, set()),
        (gpu("In", "t4", "a100"), {"t4", "a100"}),
        (gpu("In", ""), {"empty"}),
        (gpu("NotIn", "t4"), {"bare", "empty", "a100"}),
        (gpu("Exists"), {"empty", "a100", "t4"}),
        (gpu("DoesNotExist"), {"bare"}),
        ({"matchLabels": {"zone": "a"}, **gpu("Exists")}, {"a100"}),
    ],
)
def test_a_node_must_meet_every_requirement(fields, matching):
    selector = msgspec.convert(fields, LabelSelector)
    assert {name for name, labels in NODES.items() if selector.matches(labels)} == matching


def test_the_keys_are_all_the_labels_that_it_reads():
    selector = msgspec.convert({"matchLabels": {"zone": "a"}, **gpu("DoesNotExist")}, LabelSelector)
    assert selector.keys == {"zone", "gpu"}
