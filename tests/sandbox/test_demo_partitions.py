"""The demo's "fewest possible" must really be the fewest."""

import itertools
import random

from shuffler.sandbox.demo.partitions import fewest_moves


def test_fewest_moves_agrees_with_trying_every_assignment():
    rng = random.Random(1)
    for _ in range(100):
        schedulers = "abc"[: rng.randint(1, 3)]
        owners = [rng.choice([*"aabc", "gone", None]) for _ in range(rng.randint(0, 6))]
        best = min(
            sum(old != new for old, new in zip(owners, fair, strict=True))
            for fair in itertools.product(schedulers, repeat=len(owners))
            if max(map(fair.count, schedulers)) - min(map(fair.count, schedulers)) <= 1
        )
        assert fewest_moves(dict(enumerate(owners)), schedulers) == best
