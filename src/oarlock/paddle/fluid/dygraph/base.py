"""Entering dygraph mode, making tensors, and their gradients."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.base import *
from oarlock.frontend.dygraph.base import __all__ as __all__
from oarlock.frontend.dygraph.base import _switch_tracer_mode_guard_, no_grad, switch_to_static_graph
from oarlock.frontend.to_static import builder as _builder

no_grad_ = no_grad


def in_declarative_mode() -> bool:
    """Whether `to_static` is translating the code that asks."""
    return _builder.current() is not None


in_to_static_mode = in_declarative_mode
