"""Real kube-schedulers that race for the same room, with the binder between them."""
