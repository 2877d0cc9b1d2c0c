"""Export rules for the operators of `ops/nn/`."""
