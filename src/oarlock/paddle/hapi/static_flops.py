"""Counting the multiplications that a program does for one sample."""

import math
from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program


class Table:
    """Rows of centred cells, inside a frame."""

    def __init__(self, table_heads: Sequence[str]) -> None:
        self.table_heads = table_heads
        self.data: list[Sequence[object]] = []

    def add_row(self, row_str: Sequence[object]) -> None:
        if len(row_str) != len(self.table_heads):
            raise ArgumentError(f"the table has {len(self.table_heads)} columns, but the row has {len(row_str)}")
        self.data.append(row_str)

    def print_table(self) -> None:
        rows = [list(map(str, row)) for row in [self.table_heads, *self.data]]
        widths = [max(map(len, column)) + 2 for column in zip(*rows)]
        head, *body = (f"|{'|'.join(map(str.center, row, widths))}|" for row in rows)
        rule = f"+{'+'.join('-' * width for width in widths)}+"
        print(rule, head, rule, *body, rule, sep="\n")


def window_size(inputs: Sequence[int], outputs: Sequence[int]) -> int:
    """Returns how many pixels a pool reduces to one, going by the shapes."""
    return math.prod(before // after for before, after in zip(inputs[2:], outputs[2:]))


def _count(op: Operator) -> tuple[str, int]:
    """Returns the name of the operator's weight, and its count."""

    def shape(slot: str) -> Sequence[int]:
        return op.block._var_recursive((op.inputs.get(slot) or op.outputs[slot])[0]).shape

    def size(slot: str) -> int:
        return math.prod(shape(slot)[1:])

    if op.type in ("conv2d", "depthwise_conv2d"):
        return op.inputs["Filter"][0], size("Output") * (size("Filter") + bool(op.inputs.get("Bias")))
    if op.type in ("mul", "matmul", "matmul_v2"):
        is_turned = op.attrs.get("transpose_Y") or op.attrs.get("trans_y")
        return op.inputs["Y"][0], shape("Y")[-2:][-1 if is_turned else 0] * size("Out")
    if op.type == "pool2d":
        return "", (window_size(shape("X"), shape("Out")) + 1) * size("Out")
    if op.type == "batch_norm":
        return "", 2 * size("Y")
    return "", size("X") if op.type.startswith("element") and op.inputs.get("X") else 0


def static_flops(program: Program, print_detail: bool = False) -> int:
    """Counts convolutions, matrix products, pools, batch norms and the `elementwise_*` operators."""
    table, total = Table(["OP Type", "Param name", "Flops"]), 0
    for op in (op for block in program.blocks for op in block.ops):
        weight, count = _count(op)
        if count:
            table.add_row([op.type, weight, abs(count)])
            total += abs(count)
    if print_detail:
        table.print_table()
    return total
