"""The one entry point for matrix products.

PyTorch sends them to MKL, which leaves half of an AMD processor's vector width unused; oneDNN uses all of it but
costs more to call. The choice goes by processor and shape, never by timing, so that results repeat.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

# The activations that a product or a convolution can apply to its own output, by oneDNN's names for them.
EPILOGUES: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda out: out,
    "relu": torch.relu_,
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
}

_FEWEST_PRODUCTS = 1_500_000
_FEWEST_ROWS = 8


def gemm(a: Tensor, b: Tensor, bias: Tensor | None = None, epilogue: str = "none") -> Tensor:
    """epilogue(a @ b + bias), for matrices that may be transposed views."""
    (rows, depth), columns = a.shape, b.shape[1]
    if rows * depth * columns >= _FEWEST_PRODUCTS and rows >= _FEWEST_ROWS and _suits_onednn(a, b, bias):
        linear = _onednn_linear()
        if linear is not None:
            return linear(a, b.t(), bias, epilogue, [], "")
    return EPILOGUES[epilogue](torch.mm(a, b) if bias is None else torch.addmm(bias, a, b))


def _suits_onednn(a: Tensor, b: Tensor, bias: Tensor | None) -> bool:
    # oneDNN has no autograd, and reports a wrong shape or dtype badly if at all.
    for operand in (a, b) if bias is None else (a, b, bias):
        if operand.dtype != torch.float32 or operand.requires_grad or not operand.is_cpu:
            return False
    fits = a.shape[1] == b.shape[0] and (bias is None or (bias.shape == b.shape[1:] and bias.is_contiguous()))
    return fits and (b.is_contiguous() or b.t().is_contiguous())


@functools.cache
def _onednn_linear() -> Callable[..., Tensor] | None:
    """oneDNN's product, if it works in this build of torch and is the quicker one on this processor."""
    if "AMD" not in str(torch.cpu.get_capabilities().get("cpu_name")):
        return None
    try:
        linear = torch.ops.mkldnn._linear_pointwise.default
        ones = torch.ones(2, 2, dtype=torch.float32, device="cpu")
        return linear if linear(ones, ones, ones[0], "relu", [], "").eq(3).all() else None
    except (AttributeError, RuntimeError):
        return None
