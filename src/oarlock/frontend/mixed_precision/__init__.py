"""Mixed-precision training of programs. It marks operators, and the autocast pass does the casting."""
