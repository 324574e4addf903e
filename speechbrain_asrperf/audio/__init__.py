"""Reading, pairing and mixing audio, and its MFCCs."""
