"""Distances between degraded speech and its clean reference."""
