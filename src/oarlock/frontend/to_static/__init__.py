"""Translates dygraph code into a Program, in which control flow that depends on tensors stays dynamic.

`rewrite` turns each `if`, loop and call in a function's source into a call of `runtime`. Those behave like plain Python
until a condition is symbolic, which means that its value is known only when the program runs. Then `flow` builds a
conditional block or a loop, `state` finds the Python variables that its body changed, and `templates` merges their
values across the paths.
"""
