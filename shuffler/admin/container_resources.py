"""A container's requests and limits, as `kubectl set resources` takes them."""

from collections.abc import Sequence

from shuffler.admin.scheduler_config import DEFAULT_REQUESTS
from shuffler.admin.scheduler_objects import Resources
from shuffler.errors import InputError
from shuffler.kube.quantity import thousandths

_NAMES = ("cpu", "memory", "ephemeral-storage")


def parse_resources(requests: Sequence[str], limits: Sequence[str]) -> Resources:
    """A request that is not given has its default."""
    asked, most = DEFAULT_REQUESTS | _amounts("--requests", requests), _amounts("--limits", limits)
    for name, limit in most.items():
        if thousandths(asked.get(name, 0)) > thousandths(limit):
            raise InputError(f"--limits has {name}={limit}, which is below the request of {asked[name]}")
    return {"requests": asked, **({"limits": most} if most else {})}


def _amounts(flag: str, values: Sequence[str]) -> dict[str, str]:
    amounts = {}
    for pair in (pair for value in values for pair in value.split(",")):
        name, _, amount = (part.strip() for part in pair.partition("="))
        if name not in _NAMES or not thousandths(amount):
            raise InputError(
                f"{flag} has {pair!r}; give {', '.join(_NAMES)} an amount above 0, as in cpu=500m,memory=1Gi"
            )
        amounts[name] = amount
    return amounts
