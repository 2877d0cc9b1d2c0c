"""Control flow, side effects and communication."""
