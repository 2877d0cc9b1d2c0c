"""n:m pruning: the masks, the layers that can be pruned, and an optimizer that keeps the masks."""
