"""`python -m benchmarks trace` deals the pods out as it says, and each of its targets can be missed."""

from collections import Counter

import pytest

from benchmarks.groups.trace import Figures, deal, report
from benchmarks.groups.turns import Run


def run(bound=1000, slow=0, refused=0, overcommitted=0):
    """`slow` of the bound pods waited 3.5 s, and the others 1 s."""
    return Run(Figures([1.0] * (bound - slow) + [3.5] * slow, 10, 25), refused, overcommitted)


def test_one_member_gets_exactly_its_share_throughout_the_trace():
    members = deal(1000, 70, seed=0)
    assert Counter(members) == {0: 700, 1: 100, 2: 100, 3: 100}
    assert set(members[:50]) == set(members[-50:]) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("runs", "missed"),
    [
        ([run(bound=990, slow=9, refused=3)] * 3, []),
        ([run(bound=989)] * 3, ["Pods bound, of one scheduler's"]),
        ([run(slow=11)] * 3, ["The 99th percentile of waits, above its"]),
        ([run(refused=3.1)] * 3, ["Binds refused"]),
        ([run(), run(bound=500, slow=500, refused=50), run()], []),
        ([run(), run(overcommitted=1), run()], ["Nodes overcommitted, in the worst run"]),
    ],
)
def test_the_median_run_is_judged_but_for_overcommitted_nodes(runs, missed):
    lines = report({"One": [run()] * 3, "Group": runs}).splitlines()
    assert [line.split("|")[1].strip() for line in lines if "**no**" in line] == missed
