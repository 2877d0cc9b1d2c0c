"""Translates dygraph code into a program, in which control flow that depends on tensors stays dynamic.

`rewrite` turns each statement that decides into a call of `runtime`. That acts as Python would, until it meets a
value that only a run will know. Then `flow` builds a body, and `state` finds what the body changed.
"""
