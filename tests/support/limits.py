"""`shuffler` under a limit of the operating system, as in a small container."""

import subprocess
import sys


def limited(resource, most):
    """Arguments for Python that run `shuffler` under a limit such as RLIMIT_NOFILE."""
    limit = f"import resource; resource.setrlimit(resource.{resource}, ({most}, {most}))"
    return "-c", f"{limit}; from shuffler.cli import main; main()"


def run_in_little_memory(*arguments):
    command = [sys.executable, *limited("RLIMIT_DATA", 256 * 2**20), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
