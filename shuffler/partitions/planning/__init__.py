"""A snapshot in, moves with reasons out. No I/O, and the same input gives the same plan in every process."""
