"""The functions of the sparse layers."""

import math

from oarlock.frontend.layers.common import positive_per_axis, without_gradient
from oarlock.ir.aliases import IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle import geometric, tensor
from oarlock.paddle._arguments import Name, axis_of, size_along
from oarlock.paddle.nn import functional as F
from oarlock.paddle.sparse.binary import masked_matmul, matmul
from oarlock.paddle.sparse.nn._windows import Windows, as_points, convolve
from oarlock.paddle.sparse.unary import of_each
from oarlock.paddle.tensor.sparse import (
    SparseTensor,
    added_up,
    as_sparse,
    axes_of,
    distinct,
    raveled,
    selected,
    true_places,
)

__all__ = [
    "attention", "conv2d", "conv3d", "leaky_relu", "max_pool3d", "relu", "relu6", "softmax", "subm_conv2d",
    "subm_conv3d",
]  # fmt: skip

relu, relu6 = of_each(F.relu), of_each(F.relu6)


def leaky_relu(x: SparseTensor, negative_slope: float = 0.01, name: Name = None) -> SparseTensor:
    return as_sparse(x).holding(F.leaky_relu(x.entries, negative_slope, name))


def softmax(x: SparseTensor, axis: int = -1, name: Name = None) -> SparseTensor:
    """Elements that are not stored take no part."""
    axis, count = axis_of(as_sparse(x), axis), x.sparse_rank
    if axis >= count:
        return x.holding(F.softmax(x.entries, axis - count + 1))
    axes = axes_of(x.coordinates)
    axes[axis] = axes[axis] * 0
    lines, which = distinct(raveled(axes, x.sizes[:count]))
    each, line_count = tensor.arange(size_along(which, 0), dtype="int64"), size_along(lines, 0)
    peaks = without_gradient(geometric.send_u_recv(x.entries, each, which, "max", line_count))
    powers = tensor.exp(x.entries - selected(peaks, which))
    return x.holding(powers / selected(added_up(powers, which, line_count), which))


def attention(
    query: Variable,
    key: Variable,
    value: Variable,
    sparse_mask: SparseTensor,
    key_padding_mask: Variable | None = None,
    attn_mask: Variable | None = None,
    name: Name = None,
) -> Variable:
    """Attention of [batch, heads, length, size] where `sparse_mask`, [batch * heads, length, length], has entries.

    A 0 in `key_padding_mask`, [batch, length], or in `attn_mask`, [length, length], removes a pair too.
    """
    coordinates = as_sparse(sparse_mask).coordinates
    for mask in key_padding_mask, attn_mask:
        if mask is not None:
            matrices, rows, columns = axes_of(coordinates)
            first = rows if mask is attn_mask else matrices // query.shape[1]
            allowed = tensor.gather_nd(mask, tensor.stack([first, columns], 1)) != 0
            coordinates = tensor.index_select(coordinates, true_places(allowed), 1)
    pairs = SparseTensor(coordinates, coordinates[0], sparse_mask.sizes)
    queries, keys, values = (tensor.flatten(each, 0, 1) for each in (query, key, value))
    scores = masked_matmul(queries / math.sqrt(query.shape[-1]), tensor.transpose(keys, [0, 2, 1]), pairs)
    return tensor.reshape(matmul(softmax(scores), values), [*query.shape[:-1], value.shape[-1]])


def max_pool3d(
    x: SparseTensor,
    kernel_size: IntOrInts,
    stride: IntOrInts | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: Name = None,
) -> SparseTensor:
    """The greatest stored value in each window that has one.

    Differs: Paddle ignores `ceil_mode`.
    """
    x, kernel = as_points(x, 3, data_format), positive_per_axis("kernel_size", kernel_size, 3)
    windows = Windows(x, kernel, kernel if stride is None else stride, padding, ceil_mode=ceil_mode)
    sources, targets = map(tensor.concat, zip(*windows.pairs))
    return windows.holding(geometric.send_u_recv(x.entries, sources, targets, "max", windows.count)[: windows.count])


def conv3d(
    x: SparseTensor,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    name: Name = None,
) -> SparseTensor:
    """Gives a point for each window that holds one. The weights are [*kernel, inputs, outputs]."""
    return convolve(as_points(x, 3, data_format), weight, bias, stride, padding, dilation, groups, submanifold=False)


def conv2d(
    x: SparseTensor,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    name: Name = None,
) -> SparseTensor:
    return convolve(as_points(x, 2, data_format), weight, bias, stride, padding, dilation, groups, submanifold=False)


def subm_conv3d(
    x: SparseTensor,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    key: str | None = None,
    name: Name = None,
) -> SparseTensor:
    """Gives the same points, each from the window centred on it.

    As in Paddle, `stride` and `padding` have no effect. `key` names a cache there, and changes no result.

    Differs: a dilated or even kernel keeps the points too.
    """
    return convolve(as_points(x, 3, data_format), weight, bias, stride, padding, dilation, groups, submanifold=True)


def subm_conv2d(
    x: SparseTensor,
    weight: Variable,
    bias: Variable | None = None,
    stride: IntOrInts = 1,
    padding: PaddingLike = 0,
    dilation: IntOrInts = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    key: str | None = None,
    name: Name = None,
) -> SparseTensor:
    return convolve(as_points(x, 2, data_format), weight, bias, stride, padding, dilation, groups, submanifold=True)
