"""Runs Python 2 sources: `choice` finds them, `translation` compiles them, and `runtime` is what they call."""
