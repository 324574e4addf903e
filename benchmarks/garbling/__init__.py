"""Training the network behind the measure ``garbled``."""
