"""Operators on variable-length sequences, which are rows with a LoD."""
