"""Programs that come from PATH, or else from Debian's packages."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path


def debian_program(program, package):
    with Path(tempfile.gettempdir(), f"node-shuffler-apt-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # One pytest worker at a time.
        if not shutil.which(program):
            assert shutil.which("apt-get"), f"the tests need {program} on PATH"
            warnings.warn(f"installing Debian's {package}, since {program} is not on PATH", stacklevel=1)
            root = [] if os.geteuid() == 0 else ["sudo"]
            apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "--quiet"]
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "install", "--no-install-recommends", package], check=True)
    return shutil.which(program)
