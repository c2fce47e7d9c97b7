"""Child processes that cannot outlive us, and ports for them to listen on."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from shuffler.errors import ShufflerError

TIMEOUT = 120.0  # For a program to start, or to answer.

# Below the range from which the kernel picks source ports, so that no outgoing connection takes
# the port of a server that is starting or restarting.
_PORTS = range(20000, 32768)

# A server binds its port a while after we have chosen it. So that no other sandbox chooses the same one
# meanwhile, we hold the UDP port that lies this far above it: a lock that needs no file, and dies with us.
_CLAIM_OFFSET = 20000
_MOST_CLAIMS = 100
_claims: deque[int] = deque()  # File descriptors, the oldest first.


def free_port() -> int:
    """A loopback port that is free at this moment, and that no running process has lately been given."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        with (
            socket.socket(type=socket.SOCK_DGRAM) as claim,
            socket.socket() as probe,
            contextlib.suppress(OSError),
        ):
            claim.bind(("127.0.0.1", port + _CLAIM_OFFSET))
            probe.bind(("127.0.0.1", port))
            _claims.append(claim.detach())
            if len(_claims) > _MOST_CLAIMS:
                os.close(_claims.popleft())
            return port
    raise ShufflerError(f"no free port on 127.0.0.1 between {_PORTS[0]} and {_PORTS[-1]}")


def go_runtime() -> dict[str, str]:
    """All that a Go program with an environment of its own inherits from ours."""
    return {name: os.environ[name] for name in ("GOGC", "GOMAXPROCS") if name in os.environ}


def without_our_settings() -> dict[str, str]:
    """Our environment, for `shuffler` in the sandbox. What is set for a real cluster does not apply there."""
    return {
        key: value for key, value in os.environ.items() if not key.startswith(("SHUFFLER_", "KUBECONFIG"))
    }


class Process:
    """A running program whose output is appended to a file. As a context manager, it is killed on exit.

    It shares a process group with a shell that reads a pipe from us. However we die, SIGKILL included,
    the pipe closes and the shell kills the group. (PR_SET_PDEATHSIG is Linux only, and fires when
    the starting *thread* ends.) The separate group also keeps the terminal's Ctrl-C away from the
    program, so that we choose the order in which things stop.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP; read _; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        try:
            self._child = self._spawn(command, env, self._watchdog.pid)
        except OSError as error:
            self._watchdog.communicate()
            raise ShufflerError(f"cannot start {command[0]}: {error.strerror}") from error

    def _spawn(
        self, command: Sequence[str | Path], env: Mapping[str, str] | None, group: int
    ) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, process_group=group
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def returncode(self) -> int | None:
        """None while it runs."""
        return self._child.poll()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def last_line(self) -> str:
        """Where a program that has given up says why."""
        return self.output().strip().rpartition("\n")[2] or "no output"

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout: float) -> int:
        return self._child.wait(timeout)

    def check(self, name: str) -> None:
        if self.returncode is not None:
            raise ShufflerError(f"{name} exited with {self.returncode}: {self.last_line()}")

    def wait_until(self, condition: Callable[[], object], name: str) -> None:
        """For the program of that `name` to be ready."""
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.check(name)
            if time.monotonic() > deadline:
                raise ShufflerError(f"{name} is not ready after {TIMEOUT:.0f}s: {self.last_line()}")
            time.sleep(0.1)

    def terminate(self, grace: float = 20.0) -> int:
        """Sends SIGTERM, and SIGKILL after `grace` seconds. Returns the exit status."""
        self.signal(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(grace)
        return self.kill()

    def kill(self) -> int:
        """Ends the program and its children at once, if they still run. Returns the exit status."""
        self._child.kill()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()
        return self._child.wait()
