"""`paddle.save` and `paddle.load`, in the module where Paddle defines them."""

from oarlock.paddle._files import load, save

__all__ = ["load", "save"]
