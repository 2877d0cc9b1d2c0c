"""Creating, reshaping and indexing tensors."""
