"""The intermediate representation: Paddle's ProgramDesc as Python objects. Nothing here imports torch."""
