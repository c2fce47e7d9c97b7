"""Kubernetes' quantities, such as 500m, 1.5Gi and 1e3."""

import math
import re
from decimal import Decimal
from functools import lru_cache

_QUANTITY = re.compile(r"([+-]?[0-9.]{1,64}(?:[eE][+-]?[0-9]{1,10})?)([numk]|[MGTPE]|[KMGTPE]i)?")
_FACTORS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}
_MOST = 1000 * 2**63


def thousandths(quantity: str | int) -> int:
    """Rounded up, and kept between 0 and what 64 bits hold. What is no quantity is 0."""
    return _thousandths(str(quantity)[:100])  # Anybody may send the router a text for the cache to keep.


@lru_cache(maxsize=4096)
def _thousandths(quantity: str) -> int:
    if not (match := _QUANTITY.fullmatch(quantity)):
        return 0
    try:
        number = min(max(Decimal(match[1]), Decimal(0)), Decimal(_MOST) * 10**9)
    except ArithmeticError:
        return 0
    return min(math.ceil(number * _FACTORS[match[2] or ""] * 1000), _MOST)


def amount(resource: str, thousandths: int) -> int:
    """As kube-scheduler counts: CPU in millicores, and all else in whole units."""
    return thousandths if resource == "cpu" else -(-thousandths // 1000)
