"""Starts `shuffler` by a fork of a process that has imported it, since imports are most of a short run."""

import atexit
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import wait

from shuffler.cli import main
from shuffler.sandbox.process import Process

_PROGRAM = [sys.executable, "-P", "-m", "shuffler"]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "shuffler.cli.run", "shuffler.cli.router"])
_polling = threading.Lock()  # An exit status can be read only once, and `start` reads those of all children.


class Forked(Process):
    """Any other program, and one with its own settings for the interpreter, is started as usual."""

    def _spawn(self, command, env, group):
        env = dict(os.environ if env is None else env)
        if command[: len(_PROGRAM)] != _PROGRAM or _for_python(env) != _USUAL:
            return super()._spawn(command, env, group)
        return _Child(command[len(_PROGRAM) :], env, self.log, group)


def _for_python(env):
    return {name: value for name, value in env.items() if name.startswith("PYTHON")}


_USUAL = _for_python(os.environ)


@atexit.register
def _kill_all():
    """Before multiprocessing's own handler, which would wait for ever for a child that is stopped."""
    for child in multiprocessing.active_children():
        child.kill()


class _Child:
    """As much of a Popen as `Process` uses."""

    def __init__(self, *arguments):
        ours, theirs = _context.Pipe()
        self._process = _context.Process(target=_run, args=(*arguments, theirs))
        with _polling, theirs:
            self._process.start()
        with ours:
            ours.recv()  # From now on it is in the watchdog's group.
        self.pid = self._process.pid

    def poll(self):
        with _polling:
            return self._process.exitcode

    def wait(self, timeout=None):
        if self.poll() is None and not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired("shuffler", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, env, log, group, started):
    os.setpgid(0, group)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    with started:
        started.send(True)
    main(arguments, prog_name="shuffler")
