"""Upgrades a group of an older release under load, and rolls it back, by the changelog's own commands."""
