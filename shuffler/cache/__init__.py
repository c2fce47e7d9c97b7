"""Nodes, schedulers, pods and Leases, as the watches see them."""
