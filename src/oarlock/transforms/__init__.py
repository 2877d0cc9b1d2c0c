"""Transforms: `backward` extends a program; the others turn a private copy of it into what the executor runs."""
