"""Processes that make batches, and hand them over in turn."""
