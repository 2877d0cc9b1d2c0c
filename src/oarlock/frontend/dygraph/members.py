"""What 2.x added to `Layer`: buffers, iteration over children, and `set_state_dict`."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oarlock.eager.tape import ZERO
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, UnsupportedError, warn
from oarlock.frontend.dygraph.loading import StateLoader, quoted_names
from oarlock.frontend.places import Place, default_place, get_device
from oarlock.interrupts import uninterrupted
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import FLOATING, as_dtype, dtype_name
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import global_scope
from oarlock.runtime.weights import as_saved
from oarlock.storage.tensor_file import holds
from oarlock.storage.weights import no_match

if TYPE_CHECKING:
    from oarlock.frontend.dygraph.layer import Layer

_T = TypeVar("_T")
_M = TypeVar("_M", bound="Members")


class Members:
    """A base class of `Layer`.

    A buffer is any attribute that holds a tensor. Only a registered buffer can be in the state dict.
    """

    _buffer_is_saved: dict[str, bool]
    _sub_layers: dict[str, Any]
    _parameters: dict[str, Any]
    _walk: Callable[..., Iterator[tuple[str, "Layer"]]]
    _children: Callable[..., Iterator[tuple[str, "Layer"]]]
    parameters: Callable[..., list[ParamBase]]
    state_dict: Callable[..., dict[str, VarBase]]

    def register_buffer(self, name: str, tensor: Variable | None, persistable: bool = True) -> None:
        if not isinstance(tensor, Variable | None):
            raise ArgumentTypeError(f"the buffer '{name}' must be a tensor or None, but got {type(tensor).__name__}")
        if not name or "." in name or name in self._parameters or name in self._sub_layers:
            raise ArgumentError(f"a buffer needs a name of its own, without dots, but got {name!r}")
        vars(self)[name], self._buffer_is_saved[name] = tensor, persistable

    def _own_buffers(self, saved_only: bool = False) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
            is_saved = self._buffer_is_saved.get(name)
            if isinstance(value, VarBase if is_saved is None else Variable) and (is_saved or not saved_only):
                yield name, value

    def named_buffers(self, prefix: str = "", include_sublayers: bool = True) -> Iterator[tuple[str, VarBase]]:
        layers = self._walk(prefix and f"{prefix}.", include_sublayers)
        return _without_repeats((path + name, each) for path, layer in layers for name, each in layer._own_buffers())

    def buffers(self, include_sublayers: bool = True) -> list[VarBase]:
        return [buffer for _, buffer in self.named_buffers("", include_sublayers)]

    def to_static_state_dict(
        self,
        destination: dict[str, VarBase] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
    ) -> dict[str, VarBase]:
        """Returns the state dict together with the buffers that are not persistable."""
        state = self.state_dict(destination, include_sublayers, structured_name_prefix)
        state.update(self.named_buffers(structured_name_prefix.removesuffix("."), include_sublayers))
        return state

    def named_children(self) -> Iterator[tuple[str, "Layer"]]:
        return _without_repeats(self._children())

    def children(self) -> Iterator["Layer"]:
        return (layer for _, layer in self.named_children())

    def apply(self: _M, fn: Callable[[Any], object]) -> _M:
        """Calls `fn` on every layer, each after its children."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def to(
        self: _M, device: str | Place | None = None, dtype: DTypeLike | None = None, blocking: bool | None = None
    ) -> _M:
        """Converts the floating-point parameters and buffers.

        Raises: for any device but the current one; call `paddle.set_device` before making the layer.
        """
        if device is not None:
            current = get_device()
            if ("cpu" in str(device).lower()) != (current == "cpu"):
                raise UnsupportedError(
                    f"a layer cannot move from {current} to {device}", "Call paddle.set_device first."
                )
        if dtype is None:
            return self
        for tensor in [*self.parameters(), *self.buffers()]:
            if tensor.dtype in FLOATING and tensor.dtype != as_dtype(dtype):
                tensor.replace(tensor.detach().astype(dtype).values(), is_own=True)
                has_gradient = tensor.track.gradient is not None and tensor.track.gradient is not ZERO
                if has_gradient and (gradient := tensor._grad_ivar()) is not None:
                    tensor.track.gradient = VarBase(gradient.values()).astype(dtype).values()
        for _, layer in self._walk():
            layer._dtype = dtype_name(dtype)
        return self

    @uninterrupted
    def set_state_dict(self, state_dict: Mapping[str, object], use_structured_name: bool = True) -> None:
        """Loads a state dict. A value that is missing or has another shape is skipped with a warning.

        If no value at all can be loaded, that is an error.
        """
        if not isinstance(state_dict, Mapping):
            raise ArgumentTypeError(f"expected a state dict, but got {type(state_dict).__name__}")
        saved, own = StateLoader(state_dict, use_structured_name, True, set()), self.state_dict()
        keys = {path: saved.key_of(path, tensor) for path, tensor in own.items()}
        found = {
            path: as_saved(np.array(state_dict[key]), own[path].dtype) for path, key in keys.items() if key is not None
        }
        fitting = {path: value for path, value in found.items() if value.shape == own[path].spec.shape}
        for path, value in fitting.items():
            if not holds(own[path].dtype, value.dtype):
                raise MismatchError(f"'{path}' is {own[path].spec}, but its saved value is {value.dtype.name}")
        if found and not fitting:
            path, value = next(iter(found.items()))
            raise MismatchError(
                f"no weight matches: '{path}' is {own[path].spec}, but was saved as {list(value.shape)}"
            )
        if not fitting and (own or state_dict):
            raise no_match(list(state_dict), list(own), "the state dict", type(self).__name__)
        loaded = {id(own[path]) for path in fitting}
        skipped = [path for path in own if id(own[path]) not in loaded]
        for paths, cause in (
            ([each for each in skipped if each not in found], "lacks"),
            ([each for each in skipped if each in found], "has another shape for"),
        ):
            if paths:
                warn(f"the state dict {cause} {quoted_names(paths)}, which will not be loaded")
        for path, value in fitting.items():
            if isinstance(own[path], VarBase):
                own[path].set_value(value)
            else:
                global_scope().var(own[path].name).get_tensor().set(value, default_place())

    def extra_repr(self) -> str:
        """Returns the text that `repr` shows between the brackets, before the sublayers."""
        return ""

    def __repr__(self) -> str:
        children = [f"({name}): {layer!r}" for name, layer in vars(self).get("_sub_layers", {}).items()]
        if not children:
            return f"{type(self).__name__}({self.extra_repr()})"
        lines = textwrap.indent("\n".join(filter(None, [self.extra_repr(), *children])), "  ")
        return f"{type(self).__name__}(\n{lines}\n)"


def _without_repeats(pairs: Iterator[tuple[str, _T]]) -> Iterator[tuple[str, _T]]:
    seen = set()
    for name, member in pairs:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member
