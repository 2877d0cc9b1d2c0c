"""`paddle.hub`: the models that a repository's `hubconf.py` offers."""

from oarlock.paddle.hapi.hub import help, list, load

__all__ = ["help", "list", "load"]
