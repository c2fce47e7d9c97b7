"""The demo: a `story` acts on a `stage`, and `drawing` shows the `partitions` that result."""

from shuffler.sandbox.demo.run import run_demo

__all__ = ["run_demo"]
