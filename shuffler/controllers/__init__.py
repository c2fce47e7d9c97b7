"""Each controller reads the `ClusterState` and hears its changes. None imports another."""
