"""Pods and members of a group come and go."""
