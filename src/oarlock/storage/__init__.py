"""Paddle's file formats, read as untrusted input and written so that a crash loses nothing."""
