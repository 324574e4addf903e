"""Training the network behind the measures of garbling."""
