"""Products of two inputs through one weight."""

import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, require, require_rank


def _shape(x: Spec, y: Spec, weight: Spec, bias: Spec | None) -> Spec:
    require_rank(x, 2)
    require_rank(y, 2)
    size = weight.shape[0]
    require(agree(x.shape[0], y.shape[0]), "X and Y must have the same number of rows")
    require(weight.admits((size, x.shape[1], y.shape[1])), "Weight must be [size, the width of X, the width of Y]")
    require(bias is None or bias.admits((1, size)), f"Bias must be [1, {size}]")
    return x.reshaped(x.shape[0], size)


@op("bilinear_tensor_product: X Y Weight Bias? -> Out", _shape, lod="X")
def bilinear_tensor_product(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    require(len(x) == len(y) and y.shape[1:] == weight.shape[2:], "the shapes do not match")
    out = (torch.tensordot(x, weight, ([1], [1])) @ y.unsqueeze(2)).squeeze(2)
    return out if bias is None else out + bias
