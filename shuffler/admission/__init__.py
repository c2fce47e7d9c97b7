"""The process that the API server calls: the router for new pods, and the binder for their binds."""
