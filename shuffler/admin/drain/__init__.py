"""Retiring a scheduler: its nodes leave by the usual handoff, and the operator is told what is left to do."""
