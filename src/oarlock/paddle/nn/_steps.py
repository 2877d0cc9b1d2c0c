"""Short wrappers of single operators, from which the functions of `paddle.nn` are composed."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import apply, choice, without_gradient
from oarlock.ir import unique_name
from oarlock.ir.aliases import DTypeLike, IntOrTensor
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

Name = str | None
FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def rank(x: object) -> int:
    if not isinstance(x, Variable):
        raise ArgumentTypeError(f"expected a tensor, but got {type(x).__name__}", "paddle.to_tensor makes one.")
    return x.spec.rank


def require_rank(function: str, x: Variable, *ranks: int) -> None:
    if rank(x) not in ranks:
        raise ArgumentError(f"{function} needs {' or '.join(map(str, ranks))} axes, but '{x.name}' is {x.spec}")


def is_channels_last(data_format: str, spatial: int) -> bool:
    return choice("data_format", data_format, *FORMATS[spatial])[-1] == "C"


def output_prefix(layer: str, name: Name = None) -> str:
    """Returns the prefix of a function's output names. As in Paddle, only static mode advances the name counter."""
    return f"{name or (layer if current_builder().is_eager else unique_name.generate(layer))}.tmp"


def name_repr(name: Name) -> str:
    """Returns the end of a layer's `extra_repr`."""
    return f", name={name}" if name else ""


def unary(op_type: str, x: Variable, name: Name = None, **attrs: object) -> Variable:
    """Ignores a `name` that is no string, as Paddle does: code ported from torch has `inplace` in that position."""
    return apply(op_type, {"X": x}, attrs, name if isinstance(name, str) else None)


def binary(kind: str, x: Variable, y: Variable, axis: int = -1) -> Variable:
    return call(f"elementwise_{kind}", {"X": x, "Y": y}, {"axis": axis})


def matmul(x: Variable, y: Variable, transpose_y: bool = False) -> Variable:
    return call("matmul_v2", {"X": x, "Y": y}, {"trans_y": transpose_y})


def reshape(x: Variable, shape: Sequence[IntOrTensor]) -> Variable:
    return unary("reshape2", x, shape=list(shape))


def transpose(x: Variable, *order: int) -> Variable:
    return unary("transpose2", x, axis=order)


def unsqueeze(x: Variable, *axes: int) -> Variable:
    return unary("unsqueeze2", x, axes=axes) if axes else x


def squeeze(x: Variable, *axes: int) -> Variable:
    return unary("squeeze2", x, axes=axes) if axes else x


def reduce_sum(x: Variable, axis: int | None = None, keep: bool = False, name: Name = None) -> Variable:
    return unary("reduce_sum", x, name, dim=[axis or 0], keep_dim=keep, reduce_all=axis is None)


def clamp_min(x: Variable, low: float) -> Variable:
    return binary("max", x, x._constant(low, full_size=False))


def cast(x: Variable, dtype: DTypeLike | None) -> Variable:
    return x if dtype is None or x.dtype == as_dtype(dtype) else x.astype(dtype)


def indicator(condition: Variable, like: Variable) -> Variable:
    """Converts a boolean tensor to zeros and ones of the dtype of `like`, with no gradient."""
    return without_gradient(condition.astype(like.dtype))


def size_of(x: Variable, axis: int) -> IntOrTensor:
    """Returns the size of an axis: an integer if it is known, and otherwise a tensor."""
    size = x.shape[axis]
    return size if size >= 0 else without_gradient(call("shape", {"Input": x}))[axis % rank(x)]


def p_norm(x: Variable, p: float, axis: int, keep: bool) -> Variable:
    if abs(p) == float("inf"):
        return unary("reduce_max" if p > 0 else "reduce_min", unary("abs", x), dim=[axis], keep_dim=keep)
    if p == 0:
        return reduce_sum(indicator(x != 0, x), axis, keep)
    powers = reduce_sum(unary("square", x) if p == 2 else unary("pow", unary("abs", x), factor=p), axis, keep)
    is_zero = indicator(powers == 0, powers)  # where the root's slope would be infinite
    return unary("pow", powers + is_zero, factor=1 / p) * (1 - is_zero)


def reduce_loss(loss: Variable, reduction: str, name: Name = None) -> Variable:
    if choice("reduction", reduction, "mean", "sum", "none") == "none":
        return loss
    return unary("mean", loss, name) if reduction == "mean" else reduce_sum(loss, name=name)


def weighted(loss: Variable, weight: Variable | None) -> Variable:
    return loss if weight is None else binary("mul", loss, weight)
