"""Translates dygraph code into a program, in which control flow that depends on tensors stays dynamic."""

from oarlock.frontend.to_static.logs import set_code_level, set_verbosity
from oarlock.frontend.to_static.static_function import convert_to_static
from oarlock.paddle.fluid.dygraph.dygraph_to_static import (
    convert_call_func,
    logging_utils,
    program_translator,
    variable_trans_func,
)
from oarlock.paddle.fluid.dygraph.dygraph_to_static.convert_call_func import convert_call
from oarlock.paddle.fluid.dygraph.dygraph_to_static.program_translator import (
    ProgramTranslator,
    convert_function_with_cache,
)
from oarlock.paddle.fluid.dygraph.dygraph_to_static.variable_trans_func import data_layer_not_check

__all__ = ["ProgramTranslator", "convert_call", "convert_function_with_cache", "data_layer_not_check"]
