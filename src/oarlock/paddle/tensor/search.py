"""Finding elements by rank, by condition or by index."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, overload

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, named
from oarlock.ir.aliases import DTypeLike, IntOrTensor, NumberOrTensor
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, broadcast_together, checked, overwrite, rank_of, size_along, tensor_of

__all__ = [
    "argmax", "argmin", "argsort", "bucketize", "index_sample", "index_select", "kthvalue", "masked_select", "mode",
    "nonzero", "searchsorted", "sort", "top_p_sampling", "topk", "where", "where_",
]  # fmt: skip

Pair = tuple[Variable, Variable]


class _ArgExtreme(Protocol):
    def __call__(
        self, x: Variable, axis: int | None = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: Name = None
    ) -> Variable: ...


def _arg_extreme(extreme: str) -> _ArgExtreme:
    def function(
        x: Variable, axis: int | None = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: Name = None
    ) -> Variable:
        """Returns the index of the extreme value along an axis, or with no axis in the flattened tensor."""
        attrs = {"axis": axis, "flatten": axis is None, "keepdims": keepdim, "dtype": as_dtype(dtype)}
        return apply(f"arg_{extreme}", {"X": x}, attrs, name, layer=f"arg{extreme}")

    return named(f"arg{extreme}", function)


argmax, argmin = _arg_extreme("max"), _arg_extreme("min")


def argsort(x: Variable, axis: int = -1, descending: bool = False, name: Name = None) -> Variable:
    return apply("argsort", {"X": x}, {"axis": axis, "descending": descending}, name)[1]


def sort(x: Variable, axis: int = -1, descending: bool = False, name: Name = None) -> Variable:
    return apply("argsort", {"X": x}, {"axis": axis, "descending": descending}, name, layer="sort")[0]


def topk(
    x: Variable, k: IntOrTensor, axis: int | None = None, largest: bool = True, sorted: bool = True, name: Name = None
) -> Pair:
    return apply("top_k_v2", {"X": x}, {"k": k, "axis": axis, "largest": largest, "sorted": sorted}, name)


def kthvalue(x: Variable, k: int, axis: int | None = None, keepdim: bool = False, name: Name = None) -> Pair:
    return apply("kthvalue", {"X": x}, {"k": k, "axis": axis, "keepdim": keepdim}, name)


def mode(x: Variable, axis: int = -1, keepdim: bool = False, name: Name = None) -> Pair:
    """Returns the most frequent value along an axis, and an index of it."""
    return apply("mode", {"X": x}, {"axis": axis, "keepdim": keepdim}, name)


@overload
def nonzero(x: Variable, as_tuple: Literal[False] = False) -> Variable: ...
@overload
def nonzero(x: Variable, as_tuple: Literal[True]) -> tuple[Variable, ...]: ...
@overload
def nonzero(x: Variable, as_tuple: bool) -> Variable | tuple[Variable, ...]: ...
def nonzero(x: Variable, as_tuple: bool = False) -> Variable | tuple[Variable, ...]:
    """Returns the coordinates of the nonzero elements: a row for each, or with `as_tuple` a column for each axis."""
    found = layers.where(x)
    return tuple(found[:, axis : axis + 1] for axis in range(rank_of(x))) if as_tuple else found


@overload
def where(condition: Variable, x: NumberOrTensor, y: NumberOrTensor, name: Name = None) -> Variable: ...
@overload
def where(condition: Variable, x: None = None, y: None = None, name: Name = None) -> tuple[Variable, ...]: ...
def where(condition: Variable, x: Any = None, y: Any = None, name: Name = None) -> Variable | tuple[Variable, ...]:
    """Picks from `x` where the condition holds, and elsewhere from `y`. With neither, it is `nonzero` as a tuple."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ArgumentError("where takes both x and y, or neither")
    x, y = (one._promoted_for(other) if isinstance(one, Variable) else one for one, other in ((x, y), (y, x)))
    dtypes = [each.dtype for each in (x, y) if isinstance(each, Variable)]
    dtype = dtypes[0] if dtypes else "int64" if isinstance(x + y, int) else "float64"
    x, y = (each if isinstance(each, Variable) else tensor_of(each, dtype) for each in (x, y))
    if checked(condition, "where").dtype != VarType.BOOL:
        condition = condition.astype("bool")
    condition, x, y = _of_one_shape(condition, x, y)
    return apply("where", {"Condition": condition, "X": x, "Y": y}, name=name)


def _of_one_shape(*tensors: Variable) -> Sequence[Variable]:
    """Paddle's kernels for masks do not broadcast, so a program that it may load must do that first."""
    if current_builder().is_eager or len({checked(each, "this function").spec.shape for each in tensors}) == 1:
        return tensors
    return broadcast_together(*tensors)


def where_(condition: Variable, x: Variable, y: NumberOrTensor, name: Name = None) -> Variable:
    """Writes the result of `where` to x."""
    return overwrite(checked(x, "where_"), where(condition, x, y, name))


def masked_select(x: Variable, mask: Variable, name: Name = None) -> Variable:
    x, mask = _of_one_shape(x, mask)
    return apply("masked_select", {"X": x, "Mask": mask}, name=name)


def top_p_sampling(
    x: Variable, ps: Variable, threshold: Variable | None = None, seed: int | None = None, name: Name = None
) -> Pair:
    """Draws a column for each row of probabilities, among the largest that add up to its `ps`.

    Returns the probabilities and the columns. Any below `threshold` are left out, except a row's largest.
    """
    ordered, columns = layers.argsort(x, -1, descending=True)
    before = apply("cumsum", {"X": ordered}, {"axis": -1, "exclusive": True})
    is_candidate = before < layers.reshape(ps, [-1, 1])
    if threshold is not None:
        is_candidate = is_candidate & (ordered >= layers.reshape(threshold, [-1, 1]))
    totals = apply("cumsum", {"X": where(is_candidate | (before == 0), ordered, 0.0)}, {"axis": -1})
    draws = layers.uniform_random([size_along(x, 0), 1], "float32", 0.0, 1.0, max(seed or 0, 0))
    chosen = searchsorted(totals, totals[:, -1:] * draws.astype(x.dtype))
    return index_sample(ordered, chosen), index_sample(columns, chosen)


def index_select(x: Variable, index: Variable, axis: int = 0, name: Name = None) -> Variable:
    return apply("index_select", {"X": x, "Index": index}, {"dim": axis}, name)


def index_sample(x: Variable, index: Variable) -> Variable:
    return apply("index_sample", {"X": x, "Index": index})


def searchsorted(
    sorted_sequence: Variable, values: Variable, out_int32: bool = False, right: bool = False, name: Name = None
) -> Variable:
    inputs = {"SortedSequence": sorted_sequence, "Values": values}
    return apply("searchsorted", inputs, {"out_int32": out_int32, "right": right}, name)


def bucketize(
    x: Variable, sorted_sequence: Variable, out_int32: bool = False, right: bool = False, name: Name = None
) -> Variable:
    return searchsorted(sorted_sequence, x, out_int32, right, name)
