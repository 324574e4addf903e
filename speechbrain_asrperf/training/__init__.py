"""SpeechBrain metrics, losses and hooks."""
