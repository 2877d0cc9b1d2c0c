"""Python 2's builtins and library, as translated code sees them. No other code is affected."""
