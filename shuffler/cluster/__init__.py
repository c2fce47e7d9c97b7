"""The one `ClusterState`, its changes, and the watches that fill it."""
