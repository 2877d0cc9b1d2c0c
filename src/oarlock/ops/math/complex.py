"""Building complex tensors and taking them apart. As in Paddle, a complex gradient is d/d(real) + i d/d(imag)."""

import torch
from torch import Tensor

from oarlock.ir.types import COMPLEX, REAL_PART, Spec, complex_of
from oarlock.ops.broadcast import broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import agree, require, same


def real_shape(x: Spec) -> Spec:
    """The shape rule of a function of each element that is real for a complex input."""
    return x._replace(dtype=REAL_PART.get(x.dtype, x.dtype))


def _part_shape(x: Spec) -> Spec:
    require(x.dtype in COMPLEX, f"expected complex numbers, but got {x}")
    return real_shape(x)


def _complex(parts: Spec) -> Spec:
    require(parts.dtype in REAL_PART.values(), f"the parts must be float32 or float64, but got {parts}")
    return parts._replace(dtype=complex_of(parts.dtype))


@op("real: X -> Out", _part_shape, lod="X")
def real(x: Tensor) -> Tensor:
    require(x.is_complex(), "expected complex numbers")
    return x.real.clone()


@op("imag: X -> Out", _part_shape, lod="X")
def imag(x: Tensor) -> Tensor:
    return x.imag.clone()


@op("conj: X -> Out", same, lod="X", view=True)
def conj(x: Tensor) -> Tensor:
    return x.conj_physical()


@op("angle: X -> Out", real_shape, lod="X")
def angle(x: Tensor) -> Tensor:
    return x.angle()


@op("complex: X Y -> Out", lambda x, y: _complex(broadcast(x, y)))
def from_parts(x: Tensor, y: Tensor) -> Tensor:
    return torch.complex(x, y)


def _paired_shape(x: Spec) -> Spec:
    require(x.rank > 0 and agree(x.shape[-1], 2), f"the last axis must have size 2, but got {x}")
    return _complex(x.reshaped(*x.shape[:-1]))


@op("as_complex: X -> Out", _paired_shape, scalars=True)
def as_complex(x: Tensor) -> Tensor:
    require(x.shape[-1:] == (2,), "the last axis must have size 2")
    return torch.complex(*x.unbind(-1))


@op("as_real: X -> Out", lambda x: _part_shape(x).reshaped(*x.shape, 2))
def as_real(x: Tensor) -> Tensor:
    return torch.stack([x.real, x.imag], -1)
