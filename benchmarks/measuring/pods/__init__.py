"""The 150,000 pods of a large cluster, which a real API server on a small machine cannot serve."""
