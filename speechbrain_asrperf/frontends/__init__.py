"""Denoisers: what stands between the microphone and the recogniser."""
