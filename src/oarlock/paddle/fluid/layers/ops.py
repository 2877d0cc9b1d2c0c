"""Activations and other functions of each element."""

# ruff: noqa: F401

from oarlock.frontend.layers.activations import *
from oarlock.frontend.layers.activations import __all__ as __all__
from oarlock.ir.variable import Variable
