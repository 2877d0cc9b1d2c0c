"""Layers that hold others, or parameters, by position."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.containers import *
from oarlock.frontend.dygraph.containers import __all__ as __all__
from oarlock.frontend.dygraph.layer import Layer
