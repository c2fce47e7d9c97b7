"""Reads reviews, pods and volumes into the values that the router and the binder judge by."""
