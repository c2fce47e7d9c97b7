"""Keeps each node's class up to date: its pool, and the schedulers that may own it."""
