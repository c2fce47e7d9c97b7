"""The two checkouts that an operator works in, and the commands that the changelog gives them."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring.export import export
from shuffler.errors import ShufflerError
from testbed import CHECKOUT


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def version(self) -> str:
        return (self.folder / "shuffler/version.py").read_text().split('VERSION = "')[1].partition('"')[0]


def check_out(commit: str | None, folder: Path) -> Release:
    """None stands for the files as they are now. The kustomization gains the router, as an operator's has."""
    export(commit, folder)
    with (folder / "manifests/kustomization.yaml").open("a") as kustomization:
        kustomization.write("components: [components/router]\n")
    return Release(folder)


def steps(heading: str) -> str:
    """Every shell block under the first such heading of the changelog."""
    text = (CHECKOUT / "CHANGELOG.md").read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    if not (blocks := re.findall(r"```sh\n(.*?)```", text, re.DOTALL)):
        raise ShufflerError(f"CHANGELOG.md has no commands under the heading {heading!r}")
    return "".join(blocks)
