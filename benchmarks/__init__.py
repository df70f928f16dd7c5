"""Speed and quality, measured beside peers. Run one with ``python -m benchmarks.NAME``."""
