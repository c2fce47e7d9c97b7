"""A cluster on which whatever is installed really runs, and an operator's shell for it."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from shuffler.errors import ShufflerError
from shuffler.sandbox.process import Process, go_runtime
from shuffler.sandbox.waiting import GaveUp, until
from testbed import CHECKOUT
from testbed.cluster import Cluster, open_cluster
from testbed.conda import conda_program
from testbed.control_plane import ControlPlane
from testbed.stand_ins.deployments import Deployments
from testbed.stand_ins.kube_proxy import Services, egress_flag
from testbed.tasks import background

_PATIENCE = 600.0


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    deployments: Deployments

    async def shell(self, script: str, checkout: Path = CHECKOUT, **variables: str) -> str:
        """Runs in that checkout, with its `shuffler`. Raises at the first command that fails."""
        plane = self.cluster.plane
        programs: dict[str, list[str | Path]] = {
            "helm": [conda_program("kubernetes-helm", "helm")],
            "kubectl": [plane.binaries.kubectl],
            "shuffler": [sys.executable, "-m", "shuffler"],
        }
        functions = [
            f'{name}() {{ {shlex.join(map(str, words))} "$@"; }}' for name, words in programs.items()
        ]
        env = {"KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.directory), "PATH": os.defpath}
        text = "\n".join([*functions, f"cd {shlex.quote(str(checkout))}", script])
        log = Path(tempfile.mkdtemp(prefix="shell-", dir=plane.directory), "output")
        process = Process(["bash", "-euo", "pipefail", "-c", text], log, env | go_runtime() | variables)
        with ExitStack() as stack, suppress(GaveUp):
            stack.callback(process.kill)
            await until(lambda: process.returncode is not None, "the commands", _PATIENCE)
        if process.returncode:
            raise ShufflerError(f"these commands failed, or did not end:\n{script}\n{process.output()}")
        return process.output()

    async def rolled_out(self) -> None:
        since = time.monotonic()
        await until(lambda: self.deployments.complete_at > since, "the Deployments to roll out", _PATIENCE)


@asynccontextmanager
async def open_site(sources: Mapping[str, Path]) -> AsyncIterator[Site]:
    """`sources` has the folder of our code for each image tag."""
    with ExitStack() as stack:
        socket = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "services"
        plane = stack.enter_context(ControlPlane(apiserver_flags=[egress_flag(socket)]))
        async with open_cluster(plane) as cluster, background() as start:
            deployments = Deployments(cluster, sources)
            start(deployments.run())
            start(Services(cluster, deployments, socket).run())
            yield Site(cluster, deployments)
