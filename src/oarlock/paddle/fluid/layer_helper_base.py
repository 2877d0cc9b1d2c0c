"""What a layer needs in order to name its variables and create its parameters."""

# ruff: noqa: F401

from oarlock.frontend.parameters.attr import ParamAttr, WeightNormParamAttr
from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.ir.defaults import default_startup_program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import unique_name
