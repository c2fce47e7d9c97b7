"""A name that does not exist is answered with the nearest, however large the cluster."""

import difflib

import pytest

from shuffler.errors import InputError
from shuffler.inspection.what_if import require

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
