"""A real etcd and kube-apiserver on loopback, and the programs that the demo runs against them."""

from shuffler.sandbox.binaries import Binaries, kubernetes_binaries
from shuffler.sandbox.control_plane import CRDS
from shuffler.sandbox.process import Process, free_port

__all__ = ["CRDS", "Binaries", "Process", "free_port", "kubernetes_binaries"]
