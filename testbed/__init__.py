"""What tests, benchmarks and the comparison share around the sandbox. It is not in the wheel."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
