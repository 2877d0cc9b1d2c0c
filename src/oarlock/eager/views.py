"""Tensors that share their values, as the results of `reshape` and `detach` do with their input in Paddle 2.

A write never touches memory that the tape may have saved. It gives the tensor new memory, and then points the other
tensors of its group at that. So a backward pass still differentiates what the forward pass computed.
"""

import weakref
from typing import TYPE_CHECKING

from torch import Size, Tensor

from oarlock.eager import watch

if TYPE_CHECKING:
    from oarlock.eager.tape import Track
    from oarlock.eager.tensor import VarBase

# Paddle 2 copies in every other operator, including slices and transposes.
VIEW_OPERATORS = frozenset({"flatten_contiguous_range", "reshape2", "squeeze2", "unsqueeze2"})


class ViewGroup:
    """The tensors that show one set of values, each in its own shape. It keeps none of them alive."""

    __slots__ = ("__weakref__", "_members", "gradient")

    def __init__(self) -> None:
        self._members: set[weakref.ref[VarBase]] = set()
        self.gradient: tuple[Track, Size] | None = None  # set if the values are some tensor's gradient

    def add(self, tensor: "VarBase") -> None:
        tensor._views = self
        self._members.add(weakref.ref(tensor, self._members.discard))

    def others(self, tensor: "VarBase | None") -> "list[VarBase]":
        members = [reference() for reference in list(self._members)]
        return [each for each in members if each is not None and each is not tensor and each._views is self]

    def spread(self, values: object, writer: "VarBase | None") -> None:
        """Gives the writer's new values to the other members. A change of size or dtype takes it out of the group."""
        others = self.others(writer)
        if not (others or self.gradient) or any(each._data is values for each in others):
            return
        watch.interrupt("writes to a tensor that shares its memory with another")
        if not (isinstance(values, Tensor) and all(_fits(values, each._data) for each in others)):
            self._release(writer)
            return
        if writer is not None and writer.mutable:
            values = values.clone()  # an optimizer overwrites a parameter's memory, so no other tensor may use it
        for each in others:
            reshaped = values.reshape(each._data.shape)
            each._data = reshaped.clone() if each.mutable else reshaped
        if self.gradient and writer is not None:
            track, shape = self.gradient
            track.gradient = values.reshape(shape)
        for each in others:
            if each._on_write:
                each._on_write(each)

    def _release(self, writer: "VarBase | None") -> None:
        if writer is not None and vars(writer).get("_views") is self:
            writer._views = None
        else:
            self.release_gradient()

    def release_gradient(self) -> None:
        """From now on the members keep their values, whatever becomes of the gradient that they were views of."""
        if self.gradient:
            self.gradient[0].gradient_views = None
        self.gradient = None


def _fits(values: Tensor, old: Tensor) -> bool:
    return (values.numel(), values.dtype, values.device) == (old.numel(), old.dtype, old.device)
