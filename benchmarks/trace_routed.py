"""The targets for a trace whose pods all name the group, and are dealt out by the router."""

from collections.abc import Sequence
from statistics import median

from benchmarks.report import spread, verdict, verdicts
from benchmarks.trace_run import Outcome


def report(alone: Sequence[Outcome], routed: Sequence[Outcome], pods: int) -> str:
    baseline = [each.verdict.bound for each in alone]
    bound = [each.verdict.bound for each in routed]
    shares = [100 * count / median(baseline) for count in bound]
    worst = max(each.verdict.overcommitted for each in routed)
    return verdicts(
        [
            verdict("One scheduler binds", spread(baseline)),
            verdict("Four members bind", spread(bound)),
            verdict("Of one scheduler's", spread(shares, "%", 1), "at least 99%", median(shares) >= 99),
            verdict("Nodes overcommitted, in the worst run", str(worst), "0", not worst),
            verdict("Pending that fit a node", spread([each.verdict.stranded for each in routed])),
            verdict("Pods routed", spread([100 * each.routed / pods for each in routed], "%", 1)),
            verdict("One scheduler's last bind", spread([each.seconds for each in alone], " s")),
            verdict("The members' last bind", spread([each.seconds for each in routed], " s")),
        ]
    )
