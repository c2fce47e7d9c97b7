"""What a cluster has and the sandbox lacks."""
