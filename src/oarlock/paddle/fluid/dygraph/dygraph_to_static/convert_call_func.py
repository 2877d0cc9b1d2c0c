"""Decides what translated code calls in place of each function."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.to_static.calls import *
from oarlock.frontend.to_static.calls import __all__ as __all__
