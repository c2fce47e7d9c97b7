"""A what-if checks its names, and finds the nearest, at little cost however large the cluster."""

import difflib

import pytest

from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler
from shuffler.cache.machines import Machine
from shuffler.errors import InputError
from shuffler.inspection.survey import Survey, machines_of
from shuffler.inspection.what_if import WhatIf, require

NAMES = [f"ip-10-0-{number // 250}-{number % 250}.ec2.internal" for number in range(30_000)]


@pytest.mark.parametrize(
    "typed",
    [
        "ip-10-0-77-123.ec2.intrenal",
        "ip-10-0-77-123.ec2.internal.",
        "pi-10-0-77-123.ec2.internal",
        "ip-10-0-77_123.ec2.internal",
        "IP-10-0-77-123",
    ],
)
def test_the_name_that_was_meant_comes_first_after_few_comparisons(typed, monkeypatch):
    compared, ratio = [], difflib.SequenceMatcher.ratio
    monkeypatch.setattr(difflib.SequenceMatcher, "ratio", lambda self: compared.append(1) or ratio(self))
    with pytest.raises(InputError, match=r"did you mean ip-10-0-77-123\.ec2\.internal"):
        require("node", typed, NAMES)
    assert len(compared) < len(NAMES) / 100


def test_a_name_like_no_other_gets_no_hint():
    with pytest.raises(InputError, match=r"^there is no node 'zzz'$"):
        require("node", "zzz", NAMES)


@pytest.mark.parametrize(("removed", "passes"), [("abc", 0), ("axyz", 1)])
def test_removing_many_owners_reads_the_nodes_once_at_most(removed, passes, monkeypatch):
    nodes = machines_of([Node(f"of-{name}", annotations={keys.OWNER: name}) for name in "abcxyz"])
    found = Survey(None, {name: Scheduler(name) for name in "abc"}, {}, "", nodes)
    read, owner = [], Machine.owner
    monkeypatch.setattr(Machine, "owner", lambda *arguments: read.append(1) or owner(*arguments))
    _, changes = WhatIf(remove=list(removed)).apply(found)
    assert changes == [f"{name} is removed" for name in removed]
    assert len(read) == passes * len(nodes)
