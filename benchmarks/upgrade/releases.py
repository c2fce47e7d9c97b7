"""The two checkouts that an operator works in, and the commands that the changelog gives them."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shuffler.errors import ShufflerError
from testbed import CHECKOUT

_NEEDED = ("crds", "maintainer", "manifests", "shuffler")


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def version(self) -> str:
        return (self.folder / "shuffler/version.py").read_text().split('VERSION = "')[1].partition('"')[0]


def check_out(commit: str | None, folder: Path) -> Release:
    """None stands for the files as they are now. The kustomization gains the router, as an operator's has."""
    folder.mkdir()
    if commit is None:
        for name in _NEEDED:
            shutil.copytree(CHECKOUT / name, folder / name, symlinks=True)
    else:
        archive = subprocess.run(
            ["git", "-C", CHECKOUT, "archive", "--", commit, *_NEEDED], capture_output=True, check=False
        )
        if archive.returncode:
            raise ShufflerError(f"cannot read the commit {commit}: {archive.stderr.decode().strip()}")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    with (folder / "manifests/kustomization.yaml").open("a") as kustomization:
        kustomization.write("components: [components/router]\n")
    return Release(folder)


def steps(heading: str) -> str:
    """Every shell block under the first such heading of the changelog."""
    text = (CHECKOUT / "CHANGELOG.md").read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    if not (blocks := re.findall(r"```sh\n(.*?)```", text, re.DOTALL)):
        raise ShufflerError(f"CHANGELOG.md has no commands under the heading {heading!r}")
    return "".join(blocks)
