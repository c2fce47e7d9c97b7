"""Many names in few words."""

import pytest

from shuffler.spelling import in_ranges


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("", ""),
        ("a-10 a-9 a-11 a-9", "a-9 to a-11"),
        ("a-2 a-3 a-5 a-6 a-7", "a-2, a-3, a-5 to a-7"),
        ("a-1 b-2 c-3 old", "a-1, b-2, c-3, old"),
        ("a-01 a-02 a-03 a-0 a-", "a-, a-0, a-01, a-02, a-03"),
    ],
)
def test_only_three_or_more_numbers_in_a_row_make_a_range(names, words):
    assert in_ranges(names.split()) == words
