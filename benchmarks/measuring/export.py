"""Copies of the project's files, as a commit has them or as they are now."""

import shutil
import subprocess
from pathlib import Path

from shuffler.errors import InputError
from testbed import CHECKOUT

_NEEDED = ("crds", "maintainer", "manifests", "shuffler")


def export(commit: str | None, folder: Path) -> Path:
    """Into a new folder. None stands for the files as they are now, committed or not."""
    folder.mkdir()
    if commit is None:
        for name in _NEEDED:
            shutil.copytree(CHECKOUT / name, folder / name, symlinks=True)
        return folder
    archive = subprocess.run(
        ["git", "-C", CHECKOUT, "archive", "--", commit, *_NEEDED], capture_output=True, check=False
    )
    if archive.returncode:
        raise InputError(f"cannot read the commit {commit}: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
