"""Tensor arrays, and the rank tables that move sequences in and out of them."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

__all__ = ["array_length", "array_read", "array_write", "create_array", "is_empty", "reorder_lod_tensor_by_rank"]


def is_array(x: Any) -> bool:
    return getattr(x, "type", None) == VarType.LOD_TENSOR_ARRAY


def _new_array(helper: LayerHelper, dtype: Any) -> Variable:
    return helper.create_variable(name=f"{helper.name}.out", type=VarType.LOD_TENSOR_ARRAY, dtype=dtype)


def create_array(dtype: Any) -> Any:
    """It is empty at the start of each run. In dygraph mode an array is a Python list."""
    return [] if current_builder().is_eager else _new_array(LayerHelper("array"), dtype)


def array_write(x: Variable, i: Variable, array: Any = None) -> Any:
    """Puts x at index i of the array, or of a new one, which grows as needed."""
    if current_builder().is_eager:
        array = [] if array is None else array
        array[_position(i, len(array) + 1) : int(i.numpy()) + 1] = [x]
        return array
    helper = LayerHelper("array_write", input=x)
    if array is not None and not is_array(array):
        raise ArgumentTypeError(f"array_write needs an array from create_array, but got {array!r}")
    return helper.call("write_to_array", {"X": x, "I": i}, Out=array or _new_array(helper, helper.input_dtype()))


def _position(i: Variable, count: int) -> int:
    if not 0 <= (index := int(i.numpy())) < count:
        raise ArgumentError(f"the array's index must be from 0 to {count - 1}, but is {index}")
    return index


def array_read(array: Any, i: Variable) -> Variable:
    if isinstance(array, list):
        return array[_position(i, len(array))]
    return apply("read_from_array", {"X": array, "I": i}, layer="array_read")


def array_length(array: Any) -> Any:
    if isinstance(array, list):
        return len(array)
    return apply("lod_array_length", {"X": array}, layer="array_length")


def tensor_array_to_tensor(
    input: Any, axis: int = 1, name: str | None = None, use_stack: bool = False
) -> tuple[Variable, Variable]:
    """The elements joined or stacked along the axis, and the size of each along it."""
    if isinstance(input, list) and current_builder().is_eager:
        sizes = [each.shape[axis] if axis < len(each.shape) else 1 for each in input]
        constant = {"shape": [len(sizes)], "dtype": VarType.INT64, "int64_values": sizes}
        return apply("stack" if use_stack else "concat", {"X": input}, {"axis": axis}), apply(
            "assign_value", {}, constant
        )
    return apply("tensor_array_to_tensor", {"X": input}, {"axis": axis, "use_stack": use_stack}, name)


def is_empty(x: Variable, cond: Variable | None = None) -> Variable:
    return apply("is_empty", {"X": x}, Out=cond)


def lod_rank_table(x: Variable, level: int = 0) -> Variable:
    """The sequences at that level of x's LoD, longest first."""
    return apply("lod_rank_table", {"X": x}, {"level": level})


def max_sequence_len(rank_table: Variable) -> Variable:
    return apply("max_sequence_len", {"RankTable": rank_table})


def lod_tensor_to_array(x: Variable, table: Variable) -> Variable:
    return apply("lod_tensor_to_array", {"X": x, "RankTable": table})


def array_to_lod_tensor(x: Variable, table: Variable) -> Variable:
    return apply("array_to_lod_tensor", {"X": x, "RankTable": table})


def shrink_memory(x: Variable, i: Variable, table: Variable) -> Variable:
    return apply("shrink_rnn_memory", {"X": x, "I": i, "RankTable": table}, layer="shrink_memory")


def reorder_lod_tensor_by_rank(x: Variable, rank_table: Variable) -> Variable:
    """The outermost sequences of x, or its rows, in the table's order."""
    return apply("reorder_lod_tensor_by_rank", {"X": x, "RankTable": rank_table})
