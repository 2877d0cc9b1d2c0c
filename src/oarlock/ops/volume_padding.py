"""`pad3d`, which 2.x uses for signals and images too."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec
from oarlock.kernels.layout import channels_first_view, restore_view
from oarlock.ops.define import op
from oarlock.ops.shapes import require_rank
from oarlock.ops.windows import join_shape, split_shape


def _shape(x: Spec, *, paddings: Ints, data_format: str, **_: Any) -> Spec:
    require_rank(x, 5)
    batch, channels, sizes = split_shape(x, data_format)
    is_known = paddings is not None and len(paddings) == 6 and None not in paddings
    grown = [size + sum(paddings[at : at + 2]) if is_known and size >= 0 else -1 for size, at in zip(sizes, (4, 2, 0))]
    return x.reshaped(*join_shape(batch, channels, grown, data_format))


@op("pad3d: X -> Out", _shape, lod="X", tensor_attrs={"paddings": TensorAttr("Paddings")})
def pad3d(
    x: Tensor, *, paddings: Ints = (), mode: str = "constant", value: float = 0.0, data_format: str = "NCDHW"
) -> Tensor:
    """The amounts come in pairs, for the width first."""
    padded = functional.pad(channels_first_view(x, data_format), paddings, mode, value if mode == "constant" else None)
    return restore_view(padded, data_format)
