"""The base class of dygraph models."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.layer import *
from oarlock.frontend.dygraph.layer import HookRemoveHelper
from oarlock.frontend.dygraph.layer import __all__ as __all__
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.object_helper import LayerObjectHelper
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import unique_name
