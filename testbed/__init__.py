"""What tests, benchmarks and the comparison share around the sandbox. It is not in the wheel."""
