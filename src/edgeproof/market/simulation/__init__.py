"""Simulated markets, for demos, tests and benchmarks."""
