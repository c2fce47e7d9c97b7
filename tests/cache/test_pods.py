"""The cache of pods follows any order of changes."""

import random
from collections import Counter

import pytest

from shuffler.api.pods import PodSummary, Wait
from shuffler.cache.pods import Pods

WAITS = [None, Wait("a"), Wait("a", unschedulable=True), Wait("b", "a", refused=True)]


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_agree_with_a_plain_model_and_nothing_is_left_behind(seed):
    rng, pods, stored = random.Random(seed), Pods(), {}
    for _ in range(200):
        name = rng.choice("pqrstu")
        if rng.random() < 0.3:
            stored.pop(name, None)
            pods.forget(name)
        else:
            stored[name] = PodSummary(name, wait=rng.choice(WAITS))
            pods.store(stored[name])
        assert pods.pending == {name: each for name, each in stored.items() if each.wait}
        assert dict(pods.waits) == dict(Counter(each.wait for each in pods.pending.values()))
