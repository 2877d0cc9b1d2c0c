"""Saving and opening variables, training state and inference models."""
