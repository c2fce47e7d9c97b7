"""Programs besides the sandbox's own, from the same cache."""

import re
from pathlib import Path

from shuffler.errors import ShufflerError
from shuffler.sandbox.binaries import Progress, install


def conda_program(package: str, program: str, progress: Progress | None = None) -> Path:
    """A program of any conda-forge package, such as `conda_program("kubernetes-helm", "helm")`."""
    path = install(re.sub(r"[^\w.-]+", "_", package), [package], progress) / program
    if not path.is_file():
        raise ShufflerError(f"conda-forge's {package} has no program {program!r}")
    return path
