"""`shuffler demo` in a session of its own, so that a test can press Ctrl-C and see what is left."""

import contextlib
import os
import re
import signal
import subprocess

from tests.support.waiting import eventually


class Demo:
    """Use it as a context manager. It runs in `directory`, and keeps its temporary files there too."""

    def __init__(self, command, directory, **env):
        self._temporary = directory / "temporary [bold] files"
        self._temporary.mkdir()
        self._stdout, self._stderr = directory / "stdout", directory / "stderr"
        env = {**os.environ, "TMPDIR": str(self._temporary), "COLUMNS": "100", "TTY_COMPATIBLE": "0", **env}
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                command, cwd=directory, env=env, stdout=stdout, stderr=stderr, start_new_session=True
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def stdout(self):
        return self._stdout.read_text()

    def stderr(self):
        return self._stderr.read_text()

    def wait_for(self, words):
        eventually(lambda: words in self.stdout() or self.process.poll() is not None, timeout=240)
        assert words in self.stdout(), self.stderr()

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def children(self):
        """The command line of each process that the demo has started and that still runs, by process id."""
        found = {}
        table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,stat=,args="], text=True)
        for line in table.splitlines():
            pid, state, command = line.split(maxsplit=2)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if not state.startswith("Z") and int(pid) != self.process.pid == os.getsid(int(pid)):
                    found[int(pid)] = command
        return found

    def finish(self):
        """Returns the exit status, having checked that no process, file or traceback is left."""
        status = self.process.wait(240)
        assert "Traceback" not in self.stderr(), self.stderr()
        assert self.children() == {}
        assert list(self._temporary.iterdir()) == []
        return status

    def steps(self):
        """For each step drawn: the sizes by scheduler, the moves made and the fewest possible."""
        drawings = re.findall(
            r"^\d\. (.*?)Moves made: (\d+)\. Fewest possible: (\d+)", self.stdout(), re.DOTALL | re.MULTILINE
        )
        return [
            (
                {name: int(size) for name, size in re.findall(r"^ +(\w+) +(\d+)", rows, re.MULTILINE)},
                int(made),
                int(fewest),
            )
            for rows, made, fewest in drawings
        ]
