"""Quantities are read as Kubernetes reads them, and no text raises or takes long."""

import pytest

from shuffler.kube.quantity import amount, thousandths

MOST = 1000 * 2**63


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        *[(2, 2000), ("+2", 2000), ("2.", 2000), (".5", 500), ("500m", 500), ("1500000u", 1500), ("0Gi", 0)],
        *[("1k", 10**6), ("1M", 10**9), ("1G", 10**12), ("1T", 10**15), ("1P", 10**18), ("1E", 10**21)],
        *[("1Ki", 1024_000), ("1.5Gi", 1500 * 2**30), ("7Ei", 7000 * 2**60), (str(2**63 - 1), MOST - 1000)],
        *[("1e3", 10**6), ("1E3", 10**6), ("12e-1", 1200), ("1e+2", 10**5)],
        *[("1n", 1), ("1.0001", 1001), ("1e-99", 1), ("1000000001n", 1001)],
        *[("9Ei", MOST), ("1e999999999", MOST), ("9" * 64, MOST), ("-1", 0), ("-1e999999999", 0)],
    ],
)
def test_a_quantity_is_rounded_up_to_thousandths_and_kept_within_64_bits(quantity, expected):
    assert thousandths(quantity) == expected


@pytest.mark.parametrize(
    "text", ["", ".", "1.2.3", "Gi", "1K", "1 Gi", "1\n", "NaN", "1e", "\u0661", "9" * 5000], ids=range(11)
)
def test_what_is_no_quantity_is_zero(text):
    assert thousandths(text) == 0


def test_cpu_counts_in_millicores_and_all_else_in_whole_units():
    assert [amount(resource, 1001) for resource in ("cpu", "memory", "example.com/gpu")] == [1001, 2, 2]
    assert amount("memory", 1000) == 1
