"""Export rules for the operators of `ops/sequence/`."""
