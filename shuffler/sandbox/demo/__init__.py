"""The demo: a `story` or a `race` acts on a `stage`, and `drawing` shows the `partitions` that result."""

from shuffler.sandbox.demo.run import run_demo

__all__ = ["run_demo"]
