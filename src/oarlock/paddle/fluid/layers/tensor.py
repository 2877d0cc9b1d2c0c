"""Layers that create, convert, join or inspect tensors."""

# ruff: noqa: F401

from oarlock.frontend.layers.tensors import *
from oarlock.frontend.layers.tensors import __all__ as __all__
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant, Initializer
from oarlock.ir.variable import Variable
