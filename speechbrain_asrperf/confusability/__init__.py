"""The confusability of word pairs, and the metrics built on it."""
