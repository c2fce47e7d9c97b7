"""What users install is whole: it works with no checkout and none of the development tools."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.demo import Demo

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that it is proved whole too."""
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT], check=True)
    (path,) = directory.glob("*.whl")
    return path


def test_the_wheel_holds_the_typed_packages_the_crds_and_the_page(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name.split("/")[0] for name in names} == {"shuffler", "maintainer"}
    crds = {f"shuffler/sandbox/{path.relative_to(ROOT)}" for path in ROOT.glob("crds/**/*.yaml")}
    page = {str(path.relative_to(ROOT)) for path in ROOT.glob("shuffler/ui/static/*")}
    assert names >= {
        "shuffler/py.typed",
        "maintainer/py.typed",
        "shuffler/sandbox/crds/scheduler.yaml",
        "shuffler/ui/static/index.html",
        *crds,
        *page,
    }


@pytest.mark.timeout(600)
def test_from_the_wheel_the_demos_schedulers_overcommit_nodes_until_they_are_partitioned(wheel, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv, "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", f"{wheel}[demo]"], check=True)

    subprocess.run([venv / "bin/shuffler", "router", "-h"], cwd=tmp_path, check=True)
    with Demo(
        [venv / "bin/shuffler", "demo", "--kube-scheduler", "--nodes=90"], tmp_path, PYTHONPATH=""
    ) as demo:
        assert demo.finish() == 0, demo.stderr()
    unconfined, partitioned = re.findall(r"bound: (.+)\. Nodes overcommitted: (\d+) of 90", demo.stdout())
    assert int(unconfined[1]) > 0
    assert partitioned == ("270 of 270", "0")
    assert "Moves made: 90. Fewest possible: 90." in demo.stdout()
