"""Benchmarks of time and memory. Run each on an idle machine."""
