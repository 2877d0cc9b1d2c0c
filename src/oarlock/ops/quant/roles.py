"""What quantization knows of the float operators. The steps that write a model share it with the passes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.ir.operator import Operator
from oarlock.ir.schema import lookup
from oarlock.ops.math.matrix import row_axes

CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
PRODUCTS = ("mul", "matmul", "matmul_v2")
LOOKUPS = ("lookup_table", "lookup_table_v2")


class Weighted(NamedTuple):
    """The slots of an operator that has weights, and the axis of those along which each entry has a scale."""

    input: str
    weight: str
    output: str
    axis: int


_WEIGHTED = {
    **dict.fromkeys((*CONVOLUTIONS, "conv3d"), Weighted("Input", "Filter", "Output", 0)),
    **dict.fromkeys(("conv2d_transpose", "depthwise_conv2d_transpose"), Weighted("Input", "Filter", "Output", 1)),
    **dict.fromkeys(PRODUCTS, Weighted("X", "Y", "Out", 1)),
    **dict.fromkeys(LOOKUPS, Weighted("Ids", "W", "Out", 0)),
    **dict.fromkeys(("lstm", "gru", "gru_unit"), Weighted("Input", "Weight", "Hidden", 1)),
    "lstmp": Weighted("Input", "Weight", "Projection", 1),
    "rnn": Weighted("Input", "WeightList", "Out", 0),
    "sequence_conv": Weighted("X", "Filter", "Out", 1),
}
_MOVING = frozenset(
    {"concat", "flatten_contiguous_range"}
    | {name + suffix for name in ("reshape", "flatten", "squeeze", "unsqueeze", "transpose") for suffix in ("", "2")}
)
_NEVER_NEGATIVE = frozenset({"relu", "relu6", "sigmoid", "softmax", "abs"})
_KEEPING_SIGN = _MOVING | {
    *("pool2d", "dropout", "assign", "sequence_pool", "elementwise_add", "elementwise_mul", "sum"),
    *("quantize_linear", "dequantize_linear"),
}


def weighted(op_type: str, attrs: Mapping[str, Any]) -> Weighted | None:
    found = _WEIGHTED.get(op_type)
    return found._replace(axis=0) if found and (attrs.get("transpose_Y") or attrs.get("trans_y")) else found


def leading_axes(op: Operator) -> int | None:
    """`row_axes` for an operator of a program, which may lack attributes."""
    return row_axes(op.type, {name: op.attrs.get(name, attr.default) for name, attr in lookup(op.type).attrs.items()})


def has_int8_kernel(op: Operator, weight_rank: int) -> bool:
    return op.type in CONVOLUTIONS or (weight_rank == 2 and leading_axes(op) is not None)


def only_selects(op_type: str, attrs: Mapping[str, Any]) -> bool:
    """Whether each element of `Out` is one of `X`, and the same one if `X` is rounded first."""
    return op_type in _MOVING or (op_type == "pool2d" and attrs["pooling_type"] == "max" and not attrs["adaptive"])


def is_never_negative(op_type: str, operands: Sequence[bool]) -> bool:
    """Of the first output, given the same of each input in the slots X and Y. Such a value needs only 7 bits."""
    return op_type in _NEVER_NEGATIVE or (op_type in _KEEPING_SIGN and all(operands))
