"""A real etcd and kube-apiserver on loopback, for the demo, the tests and the benchmarks."""

from shuffler.sandbox.binaries import Binaries, conda_program, kubernetes_binaries
from shuffler.sandbox.control_plane import CRDS, OPTIONAL_CRDS, ControlPlane
from shuffler.sandbox.nodes import node_body
from shuffler.sandbox.process import Process, free_port

__all__ = [
    "CRDS",
    "OPTIONAL_CRDS",
    "Binaries",
    "ControlPlane",
    "Process",
    "conda_program",
    "free_port",
    "kubernetes_binaries",
    "node_body",
]
