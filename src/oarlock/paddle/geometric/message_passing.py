"""Sending features along edges. In the names, `u` is an edge's source, `v` its destination and `e` the edge itself."""

from oarlock.frontend.layers.common import apply, choice
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, cast_if_needed, rank_of
from oarlock.paddle.tensor import unsqueeze

_DIVISOR_OFFSET = 1e-12


def send_u_recv(
    x: Variable,
    src_index: Variable,
    dst_index: Variable,
    reduce_op: str = "sum",
    out_size: IntOrTensor | None = None,
    name: Name = None,
) -> Variable:
    """Reduces at each node the rows of `x` that its edges bring. There are `out_size` nodes, or as many as rows."""
    inputs = {"X": x, "Src_index": src_index, "Dst_index": dst_index}
    return apply("graph_send_recv", inputs, _receiving(reduce_op, out_size), name, layer="send_u_recv")[0]


def send_ue_recv(
    x: Variable,
    y: Variable,
    src_index: Variable,
    dst_index: Variable,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: IntOrTensor | None = None,
    name: Name = None,
) -> Variable:
    """Like `send_u_recv`, but first combines each message with its edge's row of `y`."""
    x, y, message_op = _operands(x, y, message_op)
    inputs = {"X": x, "Y": y, "Src_index": src_index, "Dst_index": dst_index}
    attrs = {"message_op": message_op, **_receiving(reduce_op, out_size)}
    return apply("graph_send_ue_recv", inputs, attrs, name, layer="send_ue_recv")[0]


def send_uv(
    x: Variable, y: Variable, src_index: Variable, dst_index: Variable, message_op: str = "add", name: Name = None
) -> Variable:
    """Combines, for each edge, its source's row of `x` with its destination's row of `y`."""
    x, y, message_op = _operands(x, y, message_op)
    inputs = {"x": x, "y": y, "src_index": src_index, "dst_index": dst_index}
    return apply("graph_send_uv", inputs, {"message_op": message_op}, name)


def _receiving(reduce_op: str, out_size: IntOrTensor | None) -> dict[str, object]:
    size = cast_if_needed(out_size, "int32") if isinstance(out_size, Variable) else [out_size or 0]
    return {"reduce_op": choice("reduce_op", reduce_op, "sum", "mean", "max", "min").upper(), "out_size": size}


def _operands(x: Variable, y: Variable, message_op: str) -> tuple[Variable, Variable, str]:
    """Gives both one rank, so that their rows broadcast, and leaves the operator only to add or multiply."""
    choice("message_op", message_op, "add", "sub", "mul", "div")
    rank = max(rank_of(x), rank_of(y), 2)
    x, y = (each if rank_of(each) == rank else unsqueeze(each, [1] * (rank - rank_of(each))) for each in (x, y))
    if message_op == "sub":
        return x, -y, "ADD"
    if message_op == "div":
        return x, 1.0 / (y + _DIVISOR_OFFSET), "MUL"
    return x, y, message_op.upper()
