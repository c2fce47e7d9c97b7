"""Known ways in which controllers fail, each brought about on purpose against a real API server."""
