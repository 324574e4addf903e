"""The asrperf command: options and tables."""
