"""Functions over sequences and frames that belong to no other family."""

from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.matrices import diag_embed
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers import gather_tree, sequence_mask
from oarlock.paddle.nn._steps import FORMATS, Name

__all__ = ["diag_embed", "gather_tree", "sequence_mask", "temporal_shift"]


def temporal_shift(
    x: Variable, seg_num: int, shift_ratio: float = 0.25, name: Name = None, data_format: str = "NCHW"
) -> Variable:
    attrs = {
        "seg_num": seg_num,
        "shift_ratio": shift_ratio,
        "data_format": choice("data_format", data_format, *FORMATS[2]),
    }
    return apply("temporal_shift", {"X": x}, attrs, name)
