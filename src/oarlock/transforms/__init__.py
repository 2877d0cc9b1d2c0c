"""Transforms programs and graphs: `backward` appends gradients to a program, and the rest compile it for a run."""
