"""What the author of a layer function needs, in one module."""

# ruff: noqa: F401

from functools import reduce

from oarlock.paddle import fluid
from oarlock.paddle.fluid import core, dygraph_utils
from oarlock.paddle.fluid.core import VarDesc
from oarlock.paddle.fluid.data_feeder import check_dtype, check_type, check_variable_and_dtype, convert_dtype
from oarlock.paddle.fluid.framework import (
    Variable,
    _create_tensor,
    _dygraph_tracer,
    _in_legacy_dygraph,
    _non_static_mode,
    _varbase_creator,
    convert_np_dtype_to_dtype_,
    default_main_program,
    device_guard,
    dygraph_only,
    in_dygraph_mode,
)
from oarlock.paddle.fluid.initializer import Constant
from oarlock.paddle.fluid.layer_helper import LayerHelper
from oarlock.paddle.fluid.layers import fill_constant, scale, utils
from oarlock.paddle.fluid.param_attr import ParamAttr
