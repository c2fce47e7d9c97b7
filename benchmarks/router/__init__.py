"""The router: its speed, and its memory under floods."""
