"""The values that loops keep: tensor arrays and accumulated gradients."""
