"""The demo: each story acts on one `stage`, and `drawing` shows what results."""
