"""`shuffler` under a limit of the operating system, as in a small container."""

import subprocess
import sys


def limited(resource, most, script=None):
    """Arguments for Python that run `shuffler`, or a script, under a limit such as RLIMIT_NOFILE."""
    limit = f"import resource, runpy; resource.setrlimit(resource.{resource}, ({most}, {most}))"
    run = f"run_path({str(script)!r}" if script else "run_module('shuffler'"
    return "-c", f"{limit}; runpy.{run}, run_name='__main__')"


def run_in_little_memory(*arguments):
    command = [sys.executable, *limited("RLIMIT_DATA", 256 * 2**20), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
