"""A column answers as a comparison with each amount would."""

import random

import pytest

from shuffler.admission.node_sets import Column


@pytest.mark.parametrize("most", [0, 1, 8, 1000, 2**64])
def test_a_column_agrees_with_plain_comparison_as_amounts_fall_and_rise_again(most):
    rng = random.Random(most)
    for size in (0, 1, 2, 70):
        first = [rng.randint(-2, most) for _ in range(size)]
        amounts, column = list(first), Column(first)
        for _ in range(40):
            near = [amount + step for amount in amounts[:5] for step in (-1, 0, 1)]
            for bound in (each for each in [1, most, most + 1, 2 * most + 2, *near] if each > 0):
                assert column.at_least(bound) == sum(2**n for n, each in enumerate(amounts) if each >= bound)
            if size:
                number = rng.randrange(size)
                amounts[number] = rng.choice([first[number], rng.randint(-3, 2 * most + 1)])
                column.set(number, amounts[number])
