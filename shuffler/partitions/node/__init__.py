"""Takes each node that needs work through the plugins' permission and its handoff, to a write."""
