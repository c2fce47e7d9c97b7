"""A cluster read from files, as `kubectl get` and `kubectl cluster-info dump` write them."""
