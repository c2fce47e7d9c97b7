"""Waiting for a condition, rather than for a fixed time.

A check fails by raising AssertionError or by returning something falsy, None included.
"""

import time


def eventually(check, *, timeout=60.0, interval=None):
    """Returns the first truthy result of `check()`.

    A slow check is made less often, to leave CPU time for the work. To catch a brief state, give `interval`.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        try:
            if result := check():
                return result
            failure = AssertionError(f"still {result!r} after {timeout}s")
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(interval or min(max(4 * (time.monotonic() - began), 0.1), 0.4))


def eventually_equal(read, expected, **timing):
    """Waits until `read() == expected`, and shows the difference if it never is."""
    __tracebackhide__ = True

    def check():
        assert read() == expected
        return True

    eventually(check, **timing)


def consistently(check, *, duration=2.0, interval=0.1):
    """Requires `check()` to be truthy from now until `duration` seconds have passed."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        assert check(), f"no longer true after {elapsed:.1f}s"
        if elapsed >= duration:
            return
        time.sleep(interval)
