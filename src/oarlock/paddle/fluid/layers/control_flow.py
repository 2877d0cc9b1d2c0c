"""Comparisons, Boolean layers and counters, with the arrays, branches and loops that Paddle kept beside them."""

from collections.abc import Callable

from oarlock.frontend.layers import arrays
from oarlock.frontend.layers.arrays import *
from oarlock.frontend.layers.arrays import (  # noqa: F401
    array_to_lod_tensor,
    lod_rank_table,
    lod_tensor_to_array,
    max_sequence_len,
    shrink_memory,
)
from oarlock.frontend.layers.common import apply, named
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import _branches, _loops
from oarlock.paddle.fluid.layers._branches import *
from oarlock.paddle.fluid.layers._branches import (  # noqa: F401
    ConditionalBlock,
    merge_lod_tensor,
    select_input,
    split_lod_tensor,
)
from oarlock.paddle.fluid.layers._effects import Print
from oarlock.paddle.fluid.layers._loops import *

__all__ = [
    "Print", "autoincreased_step_counter", "equal", "greater_equal", "greater_than", "increment", "less_equal",
    "less_than", "logical_and", "logical_not", "logical_or", "logical_xor", "not_equal",
]  # fmt: skip
__all__ += arrays.__all__
__all__ += _branches.__all__
__all__ += _loops.__all__


def _comparison(op_type: str) -> Callable[..., Variable]:
    def function(x: Variable, y: Variable, cond: Variable | None = None) -> Variable:
        return apply(op_type, {"X": x, "Y": y}, Out=cond)

    return named(op_type, function)


def _connective(op_type: str) -> Callable[..., Variable]:
    def function(x: Variable, y: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
        return apply(op_type, {"X": x, "Y": y}, name=name, Out=out)

    return named(op_type, function)


equal = _comparison("equal")
not_equal = _comparison("not_equal")
less_equal = _comparison("less_equal")
greater_than = _comparison("greater_than")
greater_equal = _comparison("greater_equal")
logical_and = _connective("logical_and")
logical_or = _connective("logical_or")
logical_xor = _connective("logical_xor")


def less_than(x: Variable, y: Variable, force_cpu: bool | None = None, cond: Variable | None = None) -> Variable:
    return apply("less_than", {"X": x, "Y": y}, Out=cond)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return apply("logical_not", {"X": x}, name=name, Out=out)


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    return apply("increment", {"X": x}, {"step": value}, Out=x if in_place else None)


def autoincreased_step_counter(counter_name: str | None = None, begin: int = 1, step: int = 1) -> Variable:
    """A persistable int64 that starts at `begin - 1` and grows by `step` as each run begins."""
    helper = LayerHelper("global_step_counter")
    counter, is_new = helper.create_or_get_global_variable(
        counter_name or "@STEP_COUNTER@",
        shape=[1],
        dtype="int64",
        persistable=True,
        stop_gradient=True,
        belong_to_optimizer=True,
    )
    if is_new:
        helper.set_variable_initializer(counter, Constant(begin - 1))
        helper.main_program.global_block()._prepend_op("increment", {"X": counter}, {"Out": counter}, {"step": step})
    return counter
