"""RetinaNet's loss, which makes little of the examples that are already classified well."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.shapes import product, require, require_rank


def _shape(x: Spec, label: Spec, foreground: Spec, **_: Any) -> Spec:
    require_rank(x, 2)
    require(label.admits((x.shape[0], 1)), "Label must be one column, with a row for each of X")
    require(product(foreground.shape) in (1, -1), "FgNum must be one number")
    return x


@op("sigmoid_focal_loss: X Label~ FgNum~ -> Out", _shape, lod="X")
def sigmoid_focal_loss(
    x: Tensor, label: Tensor, foreground: Tensor, *, gamma: float = 2.0, alpha: float = 0.25
) -> Tensor:
    """Labels count the columns from 1. The background is 0, and -1 is ignored."""
    positive = label == torch.arange(1, x.shape[1] + 1, device=x.device)
    margin = torch.where(positive, x, -x)
    weight = torch.where(positive, x.new_tensor(alpha), x.new_tensor(1 - alpha)) * (label != -1)
    return -weight / foreground.flatten()[0].clamp(min=1) * (gamma * logsigmoid(-margin)).exp() * logsigmoid(margin)
