"""Sparse tensors, and the methods that convert to and from them.

One is a shape and two dense tensors: coordinates, and the values there. All work on it is done by dense operators, and
so has gradients and can be part of a program. The two layouts differ only in how they show their coordinates.
"""

import copy
import math
from collections.abc import Sequence
from typing import NoReturn, cast

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.types import Spec, VarType, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name, cast_if_needed, rank_of, size_along
from oarlock.paddle.tensor import _table, creation, manipulation, search
from oarlock.paddle.tensor import math as maths

__all__ = [
    "coalesce", "cols", "crows", "indices", "is_same_shape", "is_sparse", "is_sparse_coo", "is_sparse_csr", "nnz",
    "to_dense", "to_sparse_coo", "to_sparse_csr",
]  # fmt: skip

COO, CSR = VarType.SPARSE_COO, VarType.SPARSE_CSR


class SparseTensor(VarBase):
    """`coordinates` is [sparse axes, entries], and `entries` is [entries, *dense axes]. A CSR tensor's are sorted.

    Differs: entries at one place add up when it is made dense, where Paddle keeps the last.
    """

    def __init__(self, coordinates: Variable, entries: Variable, sizes: Sequence[IntOrTensor], layout: VarType = COO):
        self.coordinates, self.entries, self.sizes, self.layout = coordinates, entries, list(sizes), layout

    @property
    def _data(self) -> NoReturn:
        raise ArgumentTypeError("expected a dense tensor, but got a sparse one", "Use paddle.sparse, or to_dense().")

    @property
    def track(self) -> object:  # type: ignore[override]
        return cast(VarBase, self.entries).track

    @property
    def spec(self) -> Spec:
        return Spec(tuple(self.shape), self.dtype, self.layout)

    @property
    def shape(self) -> list[int]:  # type: ignore[override]
        return [-1 if isinstance(size, Variable) else size for size in self.sizes]

    @property
    def dtype(self) -> VarType:  # type: ignore[override]
        return self.entries.dtype

    @property
    def type(self) -> VarType:  # type: ignore[override]
        return self.layout

    @property
    def place(self) -> object:  # type: ignore[override]
        return self.entries.place

    @property
    def stop_gradient(self) -> bool:
        return self.entries.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, value: bool) -> None:
        self.entries.stop_gradient = value

    @property
    def grad(self) -> VarBase | None:
        gradient = cast(VarBase, self.entries).grad
        return None if gradient is None else self.holding(gradient)

    @grad.setter
    def grad(self, value: VarBase | None) -> None:
        cast(VarBase, self.entries).grad = None if value is None else cast(VarBase, as_sparse(value).entries)

    @property
    def sparse_rank(self) -> int:
        return len(self.sizes) - rank_of(self.entries) + 1

    def holding(self, entries: Variable) -> "SparseTensor":
        """Other values at the same places."""
        return SparseTensor(self.coordinates, entries, self.sizes, self.layout)

    def flat_places(self) -> Variable:
        return raveled(axes_of(self.coordinates), self.sizes[: self.sparse_rank])

    def in_layout(self, layout: VarType) -> "SparseTensor":
        """With its entries sorted, and those at one place added up."""
        if layout == CSR and not (len(self.sizes) == self.sparse_rank in (2, 3)):
            raise ArgumentError(f"a CSR tensor has two or three axes, all of them sparse, but this is {self.spec}")
        places, which = distinct(self.flat_places())
        return at_places(places, added_up(self.entries, which, size_along(places, 0)), self, layout)

    def values(self) -> Variable:  # type: ignore[override]
        return self.entries

    def numpy(self) -> np.ndarray:
        return to_dense(self).numpy()

    def __array__(self, dtype: object = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_dense(self), cast(np.dtype, dtype))

    def detach(self) -> "SparseTensor":
        return self.holding(cast(VarBase, self.entries).detach())

    def backward(self, grad_tensor: "SparseTensor | None" = None, retain_graph: bool = False) -> None:  # type: ignore[override]
        seed = None if grad_tensor is None else grad_tensor.entries
        cast(VarBase, self.entries).backward(grad_tensor=seed, retain_graph=retain_graph)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        cast(VarBase, self.entries).clear_gradient(set_to_zero)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return SparseTensor, (self.coordinates, self.entries, self.sizes, self.layout)

    def __deepcopy__(self, memo: dict[int, object]) -> "SparseTensor":
        return self.holding(copy.deepcopy(self.entries, memo))

    def __repr__(self) -> str:
        if not isinstance(self.entries, VarBase):
            return f"{self.layout.name} {self.spec}"
        lines = [f"Tensor(shape={self.shape}, dtype=paddle.{dtype_name(self.dtype)}, place={self.place}"]
        lines[0] += f", stop_gradient={self.stop_gradient}"
        for part in ("indices", "values") if self.layout == COO else ("crows", "cols", "values"):
            head = f"       {part}="
            lines.append(head + np.array2string(getattr(self, part)().numpy(), separator=", ", prefix=head))
        return ", \n".join(lines) + ")"

    __str__ = __repr__


def as_sparse(x: object, layout: VarType | None = None) -> SparseTensor:
    if not isinstance(x, SparseTensor):
        raise ArgumentTypeError("expected a sparse tensor", "A dense tensor's to_sparse_coo makes one.")
    if layout not in (None, x.layout):
        raise ArgumentTypeError(f"expected a {layout} tensor, but got a {x.layout} one")
    return x


def axes_of(coordinates: Variable) -> list[Variable]:
    return manipulation.unstack(cast_if_needed(coordinates, "int64"))


def raveled(axes: Sequence[Variable], sizes: Sequence[IntOrTensor]) -> Variable:
    """Positions in the flattened tensor. The first size does not matter."""
    places = axes[0]
    for axis, size in zip(axes[1:], sizes[1:], strict=True):
        places = places * size + axis
    return places


def unraveled(places: Variable, sizes: Sequence[IntOrTensor]) -> Variable:
    axes: list[Variable] = []
    for size in sizes[:0:-1]:
        places, axes = places // size, [places % size, *axes]
    return manipulation.stack([places, *axes])


def distinct(places: Variable) -> tuple[Variable, Variable]:
    """The places in order without repeats, and where each of those given is among them."""
    return cast(tuple[Variable, Variable], manipulation.unique(places, return_inverse=True))


def added_up(rows: Variable, targets: Variable, count: IntOrTensor) -> Variable:
    """`count` rows, each the sum of those that have it for their target."""
    return manipulation.index_add(creation.zeros([count, *rows.shape[1:]], rows.dtype), targets, 0, rows)


def selected(rows: Variable, which: Variable) -> Variable:
    return search.index_select(rows, which)


def true_places(mask: Variable) -> Variable:
    return manipulation.squeeze(apply("where_index", {"Condition": mask}), 1)


def at_places(places: Variable, entries: Variable, like: SparseTensor, layout: VarType) -> SparseTensor:
    coordinates = unraveled(places, like.sizes[: like.sparse_rank])
    return SparseTensor(cast_if_needed(coordinates, like.coordinates.dtype), entries, like.sizes, layout)


def coalesce(x: SparseTensor, name: Name = None) -> SparseTensor:
    """Sorts the entries, and adds up those at one place."""
    return as_sparse(x).in_layout(x.layout)


def nnz(x: Variable) -> int:
    return as_sparse(x).entries.shape[0]


def indices(x: Variable) -> Variable:
    return as_sparse(x, COO).coordinates


def cols(x: Variable) -> Variable:
    return as_sparse(x, CSR).coordinates[-1]


def crows(x: Variable) -> Variable:
    """Where each row's entries start, and the last row's end. It counts from 0 again for each matrix."""
    x = as_sparse(x, CSR)
    *batch, rows, _ = axes_of(x.coordinates)
    sizes = [*x.sizes[:-2], x.sizes[-2] + 1]
    ends = added_up(creation.ones_like(rows), raveled([*batch, rows + 1], sizes), math.prod(sizes))
    counted = maths.cumsum(manipulation.reshape(ends, sizes), -1)
    return cast_if_needed(manipulation.flatten(counted), x.coordinates.dtype)


def is_sparse(x: Variable) -> bool:
    return isinstance(x, SparseTensor)


def is_sparse_coo(x: Variable) -> bool:
    return x.type == COO


def is_sparse_csr(x: Variable) -> bool:
    return x.type == CSR


def is_same_shape(x: Variable, y: Variable) -> bool:
    return list(x.shape) == list(y.shape)


def to_dense(x: Variable) -> Variable:
    if not isinstance(x, SparseTensor):
        return x
    flat = added_up(x.entries, x.flat_places(), math.prod(x.sizes[: x.sparse_rank]))
    return manipulation.reshape(flat, x.sizes)


def to_sparse_coo(x: Variable, sparse_dim: int) -> SparseTensor:
    """Keeps the slices along the first `sparse_dim` axes that are not all zeros."""
    if isinstance(x, SparseTensor):
        return SparseTensor(x.coordinates, creation.assign(x.entries), x.sizes)
    if not 0 < sparse_dim <= (rank := rank_of(x)):
        raise ArgumentError(f"sparse_dim must be from 1 to {rank}, but got {sparse_dim}")
    sizes = [size_along(x, axis) for axis in range(rank)]
    rows = manipulation.flatten(x, 0, sparse_dim - 1)
    held = manipulation.cast(rows, "bool")
    places = true_places(_table.any(held, list(range(1, rank_of(rows)))) if sparse_dim < rank else held)
    sizes = [cast_if_needed(size, "int64") if isinstance(size, Variable) else size for size in sizes]
    return SparseTensor(unraveled(places, sizes[:sparse_dim]), selected(rows, places), sizes)


def to_sparse_csr(x: Variable) -> SparseTensor:
    """Differs: gradients pass through it."""
    return to_sparse_coo(x, rank_of(x)).in_layout(CSR)
