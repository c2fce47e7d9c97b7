"""Decides when to review the partitions, and enters the moves that a review calls for."""
