"""Fleet's names, which scripts import even when they train on one machine."""
