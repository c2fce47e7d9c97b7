"""Lends nodes within a group to the members whose pods need them, and brings them home again."""
