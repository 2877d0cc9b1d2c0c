"""Exchanging tensors with other libraries, without a copy."""

from oarlock.eager.tensor import VarBase
from oarlock.eager.tracer import Tracer
from oarlock.errors import ArgumentTypeError
from oarlock.frontend.mode import dygraph_tracer
from oarlock.runtime.lod_tensor import Cell, LoDTensor

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(x: VarBase | LoDTensor) -> object:
    """Returns a capsule that shares the tensor's memory, which the receiver should only read."""
    if not isinstance(x, (VarBase, LoDTensor)):
        raise ArgumentTypeError(f"to_dlpack takes a tensor, but got {type(x).__name__}")
    return (x if isinstance(x, VarBase) else x.value()).__dlpack__()


def from_dlpack(dlpack: object) -> VarBase | LoDTensor:
    """Makes a tensor from a capsule, or from another library's tensor. In static mode it is a LoDTensor."""
    if type(dlpack).__name__ != "PyCapsule" and not hasattr(dlpack, "__dlpack__"):
        raise ArgumentTypeError(f"from_dlpack takes a DLPack capsule, but got {type(dlpack).__name__}")
    if tracer := dygraph_tracer():
        return tracer.imported(dlpack)
    return LoDTensor(Cell(Tracer().imported(dlpack).values()))
