"""Label selectors match as Kubernetes' do. tests/crds/ checks which ones are refused."""

import msgspec
import pytest

from shuffler.api.selector import LabelSelector, is_namespace_name, is_object_name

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


@pytest.mark.parametrize(
    ("text", "of_object", "of_namespace"),
    [
        ("a" * 63, True, True),
        ("a" * 64, True, False),
        ("a" * 253, True, False),
        ("a-1.b", True, False),
        *((text, False, False) for text in ("a" * 254, "", "A", "a\n", "-a", "a-.b", "a..b", "a/b")),
    ],
)
def test_names_follow_the_dns_rules(text, of_object, of_namespace):
    assert (is_object_name(text), is_namespace_name(text)) == (of_object, of_namespace)
