"""The `shuffler` command, keeping the longest stall of its event loop in the file $STALL_FILE.

A stall is the time from one wait for I/O to the next. That needs no timer, which would itself cost CPU time.
"""

import os
import selectors
import time
from pathlib import Path
from typing import Any

from shuffler.cli import main


class _TimedSelector(selectors.EpollSelector):
    _woke_at: float | None = None
    _longest = 0.0

    def select(self, timeout: float | None = None) -> Any:
        if self._woke_at is not None and (stall := time.monotonic() - self._woke_at) > self._longest:
            self._longest = stall
            with Path(os.environ["STALL_FILE"]).open("a") as file:
                file.write(f"{stall}\n")
        try:
            return super().select(timeout)
        finally:
            self._woke_at = time.monotonic()


if __name__ == "__main__":
    selectors.DefaultSelector = _TimedSelector  # type: ignore[misc, assignment]
    main(prog_name="shuffler")
