"""The binder: its speed, its failovers and its holds."""
