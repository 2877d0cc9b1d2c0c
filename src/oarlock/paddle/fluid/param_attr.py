"""How a layer's parameter is named, initialised and trained."""

# ruff: noqa: F401

from oarlock.frontend.parameters.attr import ParamAttr, WeightDecayRegularizer, WeightNormParamAttr
from oarlock.frontend.parameters.initializers import Initializer

__all__ = ["ParamAttr", "WeightNormParamAttr"]
