"""The layers of `paddle.nn`, a module for each family."""
