"""What v2's recurrences need of a LoD, beyond Paddle's own operators."""

from torch import Tensor

from oarlock.ir.types import LoD
from oarlock.kernels import ragged
from oarlock.ops.define import gradient, op


@op("v2_whole_sequences: X X.lod -> Out Out.lod", lambda x: x.with_lod(1), view=True)
def whole_sequences(x: Tensor, lod: LoD) -> tuple[Tensor, LoD]:
    """Joins the sub-sequences of each sample."""
    ragged.require_lod(x, lod)
    return x, (tuple(lod[-1][each] for each in lod[0]),) if len(lod) > 1 else lod


@gradient("v2_whole_sequences", view=True)
def same_rows_grad(d_out: Tensor) -> Tensor:
    return d_out
