"""Entering dygraph mode, making tensors, and their gradients."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.base import *
from oarlock.frontend.dygraph.base import __all__ as __all__
from oarlock.frontend.dygraph.base import _switch_tracer_mode_guard_, switch_to_static_graph
