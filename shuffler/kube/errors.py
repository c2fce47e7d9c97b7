"""What can go wrong with a request."""

from shuffler.errors import ShufflerError


class KubeError(ShufflerError):
    """A request failed."""

    may_have_landed = True


class AlteredError(KubeError):
    """A write was accepted, but what was stored is not what we sent."""

    may_have_landed = False


class UnreachableError(KubeError):
    """No whole answer arrived. A write that fails this way may still have landed."""


class TooLargeError(KubeError):
    """The answer is longer than its request allowed, and was not read to its end."""


class StatusError(KubeError):
    """The API server, or something in front of it, refused a request."""

    def __init__(self, message: str, status: int, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        # An admission webhook that is down gives a 500 too, before anything is stored.
        self.may_have_landed = status >= 500 and "failed calling webhook" not in message


class NotFoundError(StatusError):
    """404, from the API server itself: no such object, or no such kind."""


class ConflictError(StatusError):
    """409: the object has changed since we saw it, or exists already."""


class ExpiredError(StatusError):
    """410: the server no longer has the history from our resource version on."""
