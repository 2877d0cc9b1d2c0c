"""Tensor arrays, and the rank tables that move sequences in and out of them."""

from typing import Any, TypeAlias

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

__all__ = ["array_length", "array_read", "array_write", "create_array", "is_empty", "reorder_lod_tensor_by_rank"]


TensorArray: TypeAlias = Variable | list[Variable]  # a Python list in dygraph mode


def is_array(x: object) -> bool:
    return getattr(x, "type", None) == VarType.LOD_TENSOR_ARRAY


def _new_array(helper: LayerHelper, dtype: DTypeLike | None) -> Variable:
    return helper.create_variable(name=f"{helper.name}.out", type=VarType.LOD_TENSOR_ARRAY, dtype=dtype)


def create_array(dtype: DTypeLike) -> Any:
    """Creates a tensor array, which is empty at the start of each run. In dygraph mode it is a Python list."""
    return [] if current_builder().is_eager else _new_array(LayerHelper("array"), dtype)


def array_write(x: Variable, i: Variable, array: TensorArray | None = None) -> Any:
    """Stores x at index i of the array, which grows as needed, and returns the array. Without one, it creates one."""
    if current_builder().is_eager:
        items: Any = [] if array is None else array
        items[_position(i, len(items) + 1) : int(i.numpy()) + 1] = [x]
        return items
    helper = LayerHelper("array_write", input=x)
    if array is not None and not is_array(array):
        raise ArgumentTypeError(f"array_write needs an array from create_array, but got {array!r}")
    return helper.call("write_to_array", {"X": x, "I": i}, Out=array or _new_array(helper, helper.input_dtype()))


def _position(i: Variable, count: int) -> int:
    if not 0 <= (index := int(i.numpy())) < count:
        raise ArgumentError(f"the array's index must be from 0 to {count - 1}, but is {index}")
    return index


def array_read(array: TensorArray, i: Variable) -> Variable:
    if isinstance(array, list):
        return array[_position(i, len(array))]
    return apply("read_from_array", {"X": array, "I": i}, layer="array_read")


def array_length(array: TensorArray) -> Variable | Any:
    if isinstance(array, list):
        return len(array)
    return apply("lod_array_length", {"X": array}, layer="array_length")


def tensor_array_to_tensor(
    input: TensorArray, axis: int = 1, name: str | None = None, use_stack: bool = False
) -> tuple[Variable, Variable]:
    """Concatenates or stacks an array's elements. Returns the result, and each element's size along the axis."""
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
    """Returns a rank table: the sequences at that level of x's LoD, sorted from longest to shortest."""
    return apply("lod_rank_table", {"X": x}, {"level": level})


def max_sequence_len(rank_table: Variable) -> Variable:
    return apply("max_sequence_len", {"RankTable": rank_table})


def lod_tensor_to_array(x: Variable, table: Variable) -> Variable:
    """Splits sequences into an array with one element for each time step, in the rank table's order."""
    return apply("lod_tensor_to_array", {"X": x, "RankTable": table})


def array_to_lod_tensor(x: Variable, table: Variable) -> Variable:
    return apply("array_to_lod_tensor", {"X": x, "RankTable": table})


def shrink_memory(x: Variable, i: Variable, table: Variable) -> Variable:
    """Keeps the rows of x whose sequences are still running at step i."""
    return apply("shrink_rnn_memory", {"X": x, "I": i, "RankTable": table}, layer="shrink_memory")


def reorder_lod_tensor_by_rank(x: Variable, rank_table: Variable) -> Variable:
    """Reorders the outermost sequences of x, or its rows, as the rank table orders its sequences."""
    return apply("reorder_lod_tensor_by_rank", {"X": x, "RankTable": rank_table})
