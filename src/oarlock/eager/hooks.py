"""The functions that users attach to a tensor's gradient, and to what the tape saves."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast, overload

from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.tape import Gradient
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import current_builder, intercept
from oarlock.kernels.rows import SelectedRows

GradientHook = Callable[[VarBase], VarBase | None]


@contextlib.contextmanager
def off_tape() -> Iterator[None]:
    builder = current_builder()
    was_training, builder.training = builder.training, False
    try:
        yield
    finally:
        builder.training = was_training


def as_gradient(given: object, like: Tensor | SelectedRows, source: str) -> VarBase:
    """Checks what the user's code returned as a gradient, and gives it the shape and dtype of `like`."""
    if not isinstance(given, VarBase) or given._data is None:
        raise ArgumentTypeError(f"{source} must return a tensor or None, but returned {type(given).__name__}")
    if not (isinstance(given._data, Tensor) and isinstance(like, Tensor)):
        return given
    if given._data.shape != like.shape:
        if given._data.numel() != like.numel():
            raise ArgumentError(f"{source} returned {given.spec} as the gradient of {VarBase(like).spec}")
        given = cast(VarBase, given.reshape(list(like.shape)))
    return given if given._data.dtype == like.dtype else given.astype(VarBase(like).dtype)


def own_data(tensor: VarBase) -> Gradient:
    """Its values, in memory that no optimizer will overwrite."""
    return tensor._data.clone() if tensor.mutable else tensor._data


class Hooks:
    """The hooks of one tensor, in the order in which they were added."""

    def __init__(self) -> None:
        self.on_gradient: dict[object, GradientHook] = {}
        self.after_sum: list[Callable[[], object]] = []

    @classmethod
    def of(cls, tensor: VarBase) -> "Hooks":
        watch.interrupt("registers a hook")
        if not isinstance(tensor.track.hooks, cls):
            tensor.track.hooks = cls()
        return tensor.track.hooks

    def on_tensor(self, gradient: VarBase) -> VarBase:
        for hook in list(self.on_gradient.values()):
            like = gradient._data
            if (changed := hook(gradient)) is not None:
                gradient = as_gradient(changed, like, "a gradient's hook")
        return gradient

    def on_data(self, gradient: Gradient) -> Gradient:
        with off_tape():
            return own_data(self.on_tensor(VarBase(gradient)))

    def on_summed(self) -> None:
        with off_tape():
            for hook in self.after_sum:
                hook()


class HookHandle:
    def __init__(self, hooks: Hooks, hook: GradientHook) -> None:
        self._hooks, self._key = hooks, object()
        hooks.on_gradient[self._key] = hook

    def remove(self) -> bool:
        """Removes the hook, and returns whether it was still there."""
        return self._hooks.on_gradient.pop(self._key, None) is not None


class Packing(NamedTuple):
    """What becomes of each tensor that the tape saves, and how the backward pass gets it back."""

    pack: Callable[[VarBase], object]
    unpack: Callable[[object], VarBase]


class _Packed(NamedTuple):
    value: object
    packing: Packing


packing: Packing | None = None


@contextlib.contextmanager
def packing_with(new: Packing | None) -> Iterator[None]:
    global packing
    watch.interrupt("sets hooks for saved tensors")
    previous, packing = packing, new
    intercept("packing", new is not None)
    try:
        yield
    finally:
        packing = previous
        intercept("packing", previous is not None)


def packed(saved: object) -> object:
    """Applies the current pack hook to a torch tensor, or to those of a list."""
    if type(saved) is list:
        return list(map(packed, saved))
    if (current := packing) is None or type(saved) is not Tensor:
        return saved
    with packing_with(None), off_tape():
        return _Packed(current.pack(VarBase(saved)), current)


def unpacked(saved: object) -> object:
    if type(saved) is list:
        return list(map(unpacked, saved))
    if not isinstance(saved, _Packed):
        return saved
    with packing_with(None), off_tape():
        tensor = saved.packing.unpack(saved.value)
    if not isinstance(tensor, VarBase):
        raise ArgumentTypeError(f"unpack_hook must return a tensor, but returned {type(tensor).__name__}")
    return tensor._data


class PackedValues(Sequence[object]):
    """Stands for a step's saved values, and unpacks each as it is read."""

    def __init__(self, saved: Sequence[object]) -> None:
        self._items = list(map(packed, saved))

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> object: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[object]: ...
    def __getitem__(self, index: int | slice) -> object:
        return unpacked(self._items[index])
