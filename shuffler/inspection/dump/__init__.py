"""A cluster read from files, as `kubectl get -o json` and `-o yaml` write them."""
