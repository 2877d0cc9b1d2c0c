"""ATen's convolution and its gradients, kept away from the shapes on which oneDNN is wrong or crashes."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from oarlock.kernels.low_precision import is_emulated, widened

Ints = Sequence[int]

_WIDEST_BLOCK = 16  # of channels, in oneDNN
T = TypeVar("T")

_backward = torch.ops.aten.convolution_backward.default


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Ints,
    padding: Ints,
    dilations: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """`torch.convolution`, avoiding oneDNN's faults. So do its gradients on torch's tape."""
    others = dilations, transposed, output_padding, groups
    if not x.dim() == weight.dim() == len(strides) + 2 == len(padding) + 2 == len(dilations) + 2:
        return torch.convolution(x, weight, bias, strides, padding, *others)  # which explains the mistake
    is_taped = x.requires_grad or weight.requires_grad
    if is_taped and (depth := _misread_depth_padding(strides, padding)):
        rest = weight, bias, strides, [0, *padding[1:]], *others
        return _deepened(convolution(x, *rest), -depth) if transposed else convolution(_deepened(x, depth), *rest)
    width = x.shape[-1]
    if transposed:
        width = (width - 1) * strides[-1] + dilations[-1] * (weight.shape[-1] - 1) + 1 - 2 * padding[-1]
    if misreads_one_channel(weight, width, strides, padding, dilations) or (is_taped and _overruns(weight, strides)):
        x, weight = _channels_first(x), _channels_first(weight)
    function = _in_safe_precision(torch.convolution, x, width, strides, dilations, is_taped or transposed)
    return function(x, weight, bias, strides, padding, *others)


def convolution_backward(
    d_out: Tensor,
    x: Tensor,
    weight: Tensor,
    strides: Ints,
    padding: Ints,
    dilations: Ints,
    groups: int,
    wanted: Sequence[bool],
) -> Sequence[Tensor | None]:
    """The gradients of x and the filters."""
    if depth := _misread_depth_padding(strides, padding):
        window = strides, [0, *padding[1:]], dilations, groups
        d_x, d_weight = convolution_backward(d_out, _deepened(x, depth), weight, *window, wanted)
        return None if d_x is None else _deepened(d_x, -depth), d_weight
    if _overruns(weight, strides):
        x, weight = _channels_first(x), _channels_first(weight)
    function = _in_safe_precision(_backward, x, x.shape[-1], strides, dilations, True)
    unpadded = [0] * len(padding)
    return function(d_out, x, weight, None, strides, padding, dilations, False, unpadded, groups, [*wanted, False])[:2]


def misreads_one_channel(weight: Tensor, width: int, strides: Ints, padding: Ints, dilations: Ints) -> bool:
    """Whether oneDNN's AVX-512, channels-last kernel is wrong: for strided filters on one channel, in 3-D or with a
    result one pixel wide.
    """
    if weight.shape[1] > 1 or strides[-1] == 1:
        return False
    return len(strides) == 3 or width + 2 * padding[-1] - dilations[-1] * (weight.shape[-1] - 1) <= strides[-1]


def _overruns(weight: Tensor, strides: Ints) -> bool:
    """Whether oneDNN overruns its buffer: in the channels-last gradient of strided 1x1 filters on a few channels."""
    return max(strides) > 1 and max(weight.shape[2:]) == 1 and min(weight.shape[:2]) < _WIDEST_BLOCK


def _misread_depth_padding(strides: Ints, padding: Ints) -> int:
    """The depth padding to apply explicitly. oneDNN's gradient is wrong for 3-D filters that stride over a shallow
    volume's padding.
    """
    return padding[0] if len(padding) == 3 and strides[0] > 1 else 0


def _in_safe_precision(
    function: Callable[..., T], x: Tensor, width: int, strides: Ints, dilations: Ints, is_gradient: bool
) -> Callable[..., T]:
    """Falls back to float32 where oneDNN's 16-bit kernels fail: on maps narrower than the stride, on many 3-D shapes,
    and in the gradients of dilated filters.
    """
    if x.itemsize != 2 or not x.is_cpu:
        return function
    is_faulty = x.dim() == 5 or width < strides[-1] or (is_gradient and max(dilations) > 1)
    return functools.partial(widened, function) if is_faulty or is_emulated(x) else function


def _deepened(x: Tensor, depth: int) -> Tensor:
    return functional.pad(x, (0, 0, 0, 0, depth, depth))


def _channels_first(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)  # `contiguous` keeps the strides of a single channel
