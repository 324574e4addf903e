"""SpeechBrain acoustic models and their decoders."""
