"""`TracedLayer`."""
