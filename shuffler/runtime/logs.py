"""Log lines as events with fields, written as text or as JSON."""

import json
import logging
import re
import sys
import time
from datetime import UTC, datetime

_BARE_WORD = re.compile(r"[\w./:@%+-]+")
_QUIET_SECONDS = 60.0


class Log:
    """A standard logger whose lines carry fields: `log.info("Planned", moves=200)`."""

    def __init__(self, name: str) -> None:
        self._logger = logging.getLogger(name)
        self._recurring: dict[str, tuple[float, int]] = {}

    def debug(self, event: str, /, **fields: object) -> None:
        self._logger.debug(event, extra={"fields": fields})

    def info(self, event: str, /, **fields: object) -> None:
        self._logger.info(event, extra={"fields": fields})

    def warning(self, event: str, /, **fields: object) -> None:
        self._logger.warning(event, extra={"fields": fields})

    def recurring(self, event: str, /, **fields: object) -> None:
        """A warning that may be true of every node at once. It is logged once a minute, with a count."""
        last, skipped = self._recurring.get(event, (-_QUIET_SECONDS, 0))
        if time.monotonic() < last + _QUIET_SECONDS:
            self._recurring[event] = last, skipped + 1
            self.debug(event, **fields)
        else:
            self._recurring[event] = time.monotonic(), 0
            self.warning(event, **fields, **({"similar": skipped} if skipped else {}))


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        stamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            head = {"time": stamp, "level": record.levelname.lower(), "message": record.getMessage()}
            return json.dumps(head | fields, default=str)
        pairs = "".join(f" {key}={_quoted(value)}" for key, value in fields.items())
        return f"{stamp} {record.levelname:<7} {record.getMessage()}{pairs}"


def _quoted(value: object) -> str:
    """Values come from API objects, and must not be able to forge a field or a line."""
    text = "" if value is None else str(value)
    return text if _BARE_WORD.fullmatch(text) else json.dumps(text)


def configure(level: str, log_format: str) -> None:
    """Log to stderr. Libraries stay at warnings, since their debug lines may hold credentials."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("shuffler").setLevel(level.upper())
