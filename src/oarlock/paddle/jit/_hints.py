"""Paddle differentiates a program as `jit.load` reads it, and for that needs fields that mean nothing here."""

from typing import Any

from oarlock.ir import schema
from oarlock.ir.program import Program

_ATTRS: dict[str, dict[str, Any]] = {
    **{kind: {"use_cudnn": True} for kind in ("pool2d", "pool3d", "conv2d_transpose", "conv3d_transpose")},
    **{f"reduce_{kind}": {"in_dtype": -1, "out_dtype": -1} for kind in ("sum", "mean", "max", "min", "prod")},
    "batch_norm": {"trainable_statistics": False, "fuse_with_relu": False},
    "cast": {"use_mkldnn": False},
    "depthwise_conv2d": {"use_cudnn": False, "fuse_relu_before_depthwise_conv": False},
    "rnn": {"seed": 0},
    "softmax": {"use_cudnn": True, "data_format": "AnyLayout"},
    "softmax_with_cross_entropy": {"numeric_stable_mode": True},
}


def add_hints(program: Program) -> None:
    for op in (op for block in program.blocks for op in block.ops if op.type not in ("feed", "fetch")):
        definition = schema.lookup(op.type)
        for slot in (*(each.name for each in definition.listed_inputs if each.optional), *definition.attr_slots):
            op.inputs.setdefault(slot, ())
        for name, value in _ATTRS.get(op.type, {}).items():
            if name not in op.attrs:
                op._set_attr(name, value)
