"""The benchmarks' own arithmetic. It is tested here, since `tests/` imports nothing from them."""
