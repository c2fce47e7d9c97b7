"""Looking the version up with `importlib.metadata` would cost the controller 1 MiB."""

VERSION = "0.2.0"
