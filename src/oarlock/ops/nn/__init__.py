"""The operators of neural network layers."""
