"""The demo: a `story`, a `race` or a `group` acts on a `stage`, and `drawing` shows what results."""

from shuffler.sandbox.demo.run import run_demo

__all__ = ["run_demo"]
