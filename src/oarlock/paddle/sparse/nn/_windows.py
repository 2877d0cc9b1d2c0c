"""Convolution and pooling of point sets: COO tensors [batch, *space, channels] whose channels are dense."""

import functools
from collections.abc import Sequence
from typing import cast

import numpy as np

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.layers.common import choice, positive_per_axis, window_attrs
from oarlock.ir.aliases import IntOrInts, PaddingLike
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import cast_if_needed, rank_of, size_along
from oarlock.paddle.tensor.sparse import (
    COO,
    SparseTensor,
    added_up,
    as_sparse,
    axes_of,
    distinct,
    raveled,
    selected,
    true_places,
    unraveled,
)

_Ints = Sequence[int]


def as_points(x: Variable, rank: int, data_format: str) -> SparseTensor:
    choice("data_format", data_format, "NDHWC" if rank == 3 else "NHWC")
    if (x := as_sparse(x)).layout != COO or (x.sparse_rank, rank_of(x)) != (rank + 1, rank + 2):
        raise ArgumentError(f"expected a COO tensor in {data_format} with only its last axis dense, but got {x.spec}")
    return x


def _margins(x: SparseTensor, padding: PaddingLike, spans: _Ints, strides: _Ints) -> list[tuple[int, int]]:
    attrs = window_attrs(padding, strides, len(spans), "NDHWC" if len(spans) == 3 else "NHWC")
    if attrs.get("padding_algorithm") == "SAME":
        totals = [max(span - (size - 1) % step - 1, 0) for size, span, step in zip(x.shape[1:], spans, strides)]
        return [(total // 2, total - total // 2) for total in totals]
    amounts = cast(_Ints, attrs["paddings"])
    return list(zip(amounts, amounts) if len(amounts) == len(spans) else zip(amounts[::2], amounts[1::2]))


class Windows:
    """Which point each element of a kernel takes, for each output.

    There is an output for each window that holds a point. On a submanifold there is one centred on each point instead.
    `pairs` has, for each element of the kernel, the entries that it reads and the outputs that they reach.
    """

    def __init__(
        self,
        x: SparseTensor,
        kernel: _Ints,
        stride: IntOrInts,
        padding: PaddingLike,
        dilation: IntOrInts = 1,
        *,
        submanifold: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        strides = positive_per_axis("stride", 1 if submanifold else stride, len(kernel))
        dilations = positive_per_axis("dilation", dilation, len(kernel))
        spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations)]
        margins = (
            [(span // 2, (span - 1) // 2) for span in spans] if submanifold else _margins(x, padding, spans, strides)
        )
        self._x, self._sizes = x, x.sizes[:1]
        for size, span, step, margin in zip(x.sizes[1:], spans, strides, margins):
            if isinstance(size, int) and size + sum(margin) < span:
                raise ArgumentError(f"a window of {spans} does not fit in {x.spec}")
            self._sizes.append((size + (sum(margin) - span + ceil_mode * (step - 1))) // step + 1)

        # Each of these is [kernel elements, entries].
        batch, *space = (tensor.unsqueeze(along, 0) for along in axes_of(x.coordinates))
        elements = np.indices(kernel, "int64").reshape(len(kernel), -1, 1)
        starts = [
            along + tensor.assign(before - at * gap)
            for along, (before, _), at, gap in zip(space, margins, elements, dilations)
        ]
        places = raveled([batch, *(start // step for start, step in zip(starts, strides))], self._sizes)
        conditions = []
        for start, step, size in zip(starts, strides, self._sizes[1:]):
            conditions += [start >= 0, start < size * step, start % step == 0]
        valid = functools.reduce(tensor.logical_and, conditions)

        self._places = distinct(x.flat_places() if submanifold else tensor.masked_select(places, valid))[0]
        found = tensor.searchsorted(self._places, places)
        if submanifold:
            valid = tensor.logical_and(valid, found < tensor.searchsorted(self._places, places, right=True))
        read = [true_places(each) for each in tensor.unstack(valid)]
        self.pairs = [(sources, selected(targets, sources)) for sources, targets in zip(read, tensor.unstack(found))]
        self.count = size_along(self._places, 0)

    def holding(self, entries: Variable) -> SparseTensor:
        coordinates = cast_if_needed(unraveled(self._places, self._sizes), self._x.coordinates.dtype)
        return SparseTensor(coordinates, entries, [*self._sizes, entries.shape[-1]])


def convolve(
    x: SparseTensor,
    weight: Variable,
    bias: Variable | None,
    stride: IntOrInts,
    padding: PaddingLike,
    dilation: IntOrInts,
    groups: int,
    *,
    submanifold: bool,
) -> SparseTensor:
    if groups != 1:
        raise UnsupportedError(f"a sparse convolution has one group, as in Paddle, but got {groups}")
    if rank_of(weight) != rank_of(x) or weight.shape[-2] != x.shape[-1]:
        raise ArgumentError(f"the weights must be [*kernel, {x.shape[-1]}, outputs], but are {weight.spec}")
    windows = Windows(x, weight.shape[:-2], stride, padding, dilation, submanifold=submanifold)
    matrices = tensor.unstack(tensor.flatten(weight, 0, -3))
    terms = [tensor.matmul(selected(x.entries, sources), each) for (sources, _), each in zip(windows.pairs, matrices)]
    total = added_up(tensor.concat(terms), tensor.concat([targets for _, targets in windows.pairs]), windows.count)
    if submanifold:  # the points keep their order, so that a residual lines up
        total = selected(total, distinct(x.flat_places())[1])
    total = total if bias is None else total + bias
    return (
        SparseTensor(x.coordinates, total, [*x.sizes[:-1], weight.shape[-1]]) if submanifold else windows.holding(total)
    )
