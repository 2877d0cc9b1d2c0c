"""The small steps around a product. On a small matrix a call to ATen costs more than its arithmetic."""

import torch
from torch import Tensor

from oarlock.kernels import native

_MOST_ELEMENTS = 1 << 16  # beyond this, ATen's own threads and pairwise sums are the better
_is_tracing = torch.compiler.is_dynamo_compiling


def is_small(x: Tensor, *others: Tensor) -> bool:
    """Whether the native kernels should take this matrix."""
    return not _is_tracing() and x.dim() == 2 and 0 < x.numel() <= _MOST_ELEMENTS and native.serves(x, *others)


def biased_tanh_(x: Tensor, bias: Tensor) -> Tensor:
    """In place. MKL's tanh is several times slower on AMD processors."""
    if is_small(x, bias) and x.is_contiguous() and bias.shape == x.shape[1:]:
        native.call("biased_tanh", x, bias)
        return x
    return x.add_(bias).tanh_()


def activation_grad(out: Tensor, d_out: Tensor, activation: str) -> tuple[Tensor, Tensor]:
    """The gradient before the activation, and its sum over the rows, for matrices that are `is_small`."""
    d_x, d_bias = torch.empty_like(out, memory_format=torch.contiguous_format), out.new_empty(out.shape[1])
    native.call("activation_grad", out, d_out, activation, d_x, d_bias)
    return d_x, d_bias


def _takes_labels(x: Tensor, label: Tensor, axis: int, *others: Tensor) -> bool:
    return is_small(x, *others) and axis in (1, -1) and label.dtype is torch.int64 and label.shape == (x.shape[0], 1)


def softmax_loss(logits: Tensor, label: Tensor, axis: int, ignored: int, lowest: float) -> tuple[Tensor, Tensor] | None:
    """The softmax and the loss. None if this is no job for the native kernel, or a label is ignored or wrong."""
    if _takes_labels(logits, label, axis):
        softmax, loss = logits.new_empty(logits.shape), logits.new_empty(label.shape)
        if native.call("softmax_loss", logits, label, ignored, lowest, softmax, loss):
            return softmax, loss
    return None


def softmax_loss_grad(softmax: Tensor, label: Tensor, axis: int, ignored: int, d_loss: Tensor) -> Tensor | None:
    if _takes_labels(softmax, label, axis, d_loss) and d_loss.shape == label.shape:
        d_logits = softmax.new_empty(softmax.shape)
        if native.call("softmax_loss_grad", softmax, label, ignored, d_loss, d_logits):
            return d_logits
    return None
