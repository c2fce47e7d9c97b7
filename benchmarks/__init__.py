"""Speed and memory, measured on a real API server: `python -m benchmarks --help`."""
