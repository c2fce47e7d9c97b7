"""How a pod that is being resized counts. The sandbox's Kubernetes is too old to judge the later versions."""

import json

import pytest

from shuffler.admission.wire.binding import binder_pods
from shuffler.kube.client import Client
from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from shuffler.kube.transport import Response
from tests.admission.wire.bodies import decode

INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}


def wants(cpu, **fields):
    return {"resources": {"requests": {"cpu": str(cpu)}}, **fields}


def has(cpu, **fields):
    return wants(cpu, allocatedResources={"cpu": str(cpu)}, **fields)


def containers(wanted, held, **status):
    spec = {"containers": [wants(cpu, name=f"c{n}") for n, cpu in enumerate(wanted)]}
    return spec, {"containerStatuses": [has(cpu, name=f"c{n}") for n, cpu in enumerate(held)], **status}


def pod_level(wanted, held, **status):
    return wants(wanted, containers=[{"name": "c"}]), has(held, **status)


SWAPPING = containers([3, 1], [1, 3])
# CPUs on 1.35, 1.36 and 1.37.
CASES = {
    "at rest": (containers([1, 3], [1, 3]), [4, 4, 4]),
    "growing": (containers([3], [1]), [3, 3, 3]),
    "shrinking": (containers([1], [3]), [3, 3, 3]),
    "refused": (containers([9], [1], **INFEASIBLE), [1, 1, 1]),
    "swapping": (SWAPPING, [6, 6, 4]),
    "pod-level, growing": (pod_level(3, 1), [3, 3, 3]),
    "pod-level, shrinking": (pod_level(1, 3), [1, 3, 3]),
    "pod-level, refused": (pod_level(9, 1, **INFEASIBLE), [9, 1, 1]),
}


def cpus(needs):
    return dict(needs.requests)["cpu"] / 1000


@pytest.mark.parametrize(("pod", "expected"), CASES.values(), ids=CASES)
def test_it_counts_as_the_clusters_version_does_and_in_doubt_as_the_least(pod, expected):
    def counted(minor):
        spec, status = pod
        resource = binder_pods(lambda: minor)
        return cpus(decode(resource, "p", spec=spec | {"nodeName": "n"}, status=status).needs)

    assert [counted(minor) for minor in (35, 36, 37)] == expected
    assert counted(None) == min(expected)


async def test_the_minor_version_is_the_api_servers(cluster):
    async with connect(str(cluster.kubeconfig)) as connection:
        assert await Client(connection).minor_version() == int(cluster.get("/version")["minor"])


def version(**info):
    return Response(200, json.dumps(info).encode())


@pytest.mark.parametrize(
    ("answer", "minor"),
    [
        (version(gitVersion="v1.36.2-eks-abc"), 36),
        (version(gitVersion="v1.37.0", emulationMajor="1", emulationMinor="35"), 35),
        (version(gitVersion="unknown"), None),
        (Response(403), None),
        (None, None),
    ],
)
async def test_the_minor_version_is_the_one_whose_apis_are_served_or_none(answer, minor):
    class Server:
        namespace = "default"

        async def send(self, request):
            if answer is None:
                raise UnreachableError("no answer")
            return answer

    assert await Client(Server()).minor_version() == minor
