"""A layer function's helper. Users' own layers use it too."""

# ruff: noqa: F401

from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.paddle.fluid import unique_name
