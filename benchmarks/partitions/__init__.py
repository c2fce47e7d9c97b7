"""The controller: how fast it gives nodes their owners, and at what cost."""
