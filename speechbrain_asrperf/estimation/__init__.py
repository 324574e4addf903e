"""Conditions, their features, and the estimators that turn these into accuracy."""
