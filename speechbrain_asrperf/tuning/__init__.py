"""Choosing and improving language models, vocabularies and voice commands."""
