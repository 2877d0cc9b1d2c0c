"""The module in which Paddle defines the functions of `paddle.jit`, from 2.5 on."""

from oarlock.frontend.to_static.calls import ignore_module, not_to_static
from oarlock.frontend.to_static.static_function import to_static
from oarlock.frontend.to_static.traced_layer import TracedLayer
from oarlock.paddle.jit._saving import save
from oarlock.paddle.jit.translated_layer import load

__all__ = ["TracedLayer", "ignore_module", "load", "not_to_static", "save", "to_static"]
