"""Run-time values, and the choices among PyTorch's kernels. Private torch operators are named only here."""
