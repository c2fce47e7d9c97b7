"""Decides when to plan, and enters the moves that a plan calls for."""
