"""The predictor, its configuration and its tensors."""
