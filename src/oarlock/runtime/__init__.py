"""Runs programs: scopes, code generation and the executor."""
