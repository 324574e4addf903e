"""Benchmarks of designing voice commands."""
