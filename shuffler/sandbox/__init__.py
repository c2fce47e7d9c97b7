"""A real etcd and kube-apiserver on loopback, and the programs that the demo runs against them."""
