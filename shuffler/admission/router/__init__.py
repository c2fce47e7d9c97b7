"""The admission webhook that deals a group's new pods out among its members."""
