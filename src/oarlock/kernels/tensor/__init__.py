"""Seeded random numbers and hashing."""
