"""Samples that run both on the real Paddle releases and on oarlock, and what the releases gave for them."""
