"""Sphinx acoustic models and the pocketsphinx decoder."""
