"""Pods keep a group's nodes near capacity, while its members and the router's replicas are killed."""
