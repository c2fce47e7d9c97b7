"""A group of kube-schedulers, against one and over time."""
