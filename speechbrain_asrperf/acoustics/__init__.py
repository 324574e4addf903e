"""Phone models, and one adapter for each kind of recogniser."""
