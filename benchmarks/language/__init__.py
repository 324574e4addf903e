"""Benchmarks of choosing and improving language models."""
