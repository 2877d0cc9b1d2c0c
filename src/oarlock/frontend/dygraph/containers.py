"""Containers of layers and of parameters."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

from oarlock import settings
from oarlock.eager.tensor import ParamBase
from oarlock.errors import ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.dispatch import current_builder, interceptors
from oarlock.ir.variable import Parameter

__all__ = ["LayerList", "ParameterList", "Sequential"]


# The built-in layers that Sequential may run in pairs, each with the `forward` that it was defined with.
_TAKE_ACTIVATION: dict[type, object] = {}
_ACTIVATIONS: dict[type, tuple[object, str]] = {}


def allow_fusion(kind: type[Layer], activations: Mapping[str, type[Layer]]) -> None:
    """Lets Sequential run a layer and the activation after it as one operator, by `kind._forward_with(x, name)`."""
    _TAKE_ACTIVATION[kind] = kind.forward
    _ACTIVATIONS.update({each: (each.forward, name) for name, each in activations.items()})


def _fused_activation(layer: Layer, following: Layer) -> str | None:
    """The activation's name, unless a hook, a replaced `forward` or a program must see the result between them."""
    if type(following) not in _ACTIVATIONS or interceptors or not current_builder().is_eager:
        return None
    forward, name = _ACTIVATIONS[type(following)]
    return name if _only_runs(layer, _TAKE_ACTIVATION[type(layer)]) and _only_runs(following, forward) else None


def _only_runs(layer: Layer, forward: object) -> bool:
    has_hooks = layer._forward_pre_hooks or layer._forward_post_hooks
    return layer._built and not has_hooks and getattr(layer.forward, "__func__", None) is forward


def _key(members: Mapping[str, object], index: int | str) -> str:
    """Returns the key for an index, which is taken as a name if there is one, and otherwise as a position."""
    return str(index) if isinstance(index, str) or str(index) in members else list(members)[index]


class Sequential(Layer):
    """Calls layers one after another. Takes layers, or pairs of a name and a layer."""

    def __init__(self, *layers: Layer | tuple[str, Layer]) -> None:
        super().__init__()
        for position, each in enumerate(layers):
            match each:
                case (str(name), layer):
                    self.add_sublayer(name, layer)
                case _:
                    self.add_sublayer(str(position), each)

    def __getitem__(self, name: int | str | slice) -> Layer:
        if isinstance(name, slice):
            return type(self)(*list(self)[name])
        if not isinstance(name, str) and settings.current().release.newer_layers:  # 1.8 takes 1 for the name '1'
            return list(self)[name]
        return self._sub_layers[_key(self._sub_layers, name)]

    def __setitem__(self, name: int | str, layer: Layer) -> None:
        self.add_sublayer(_key(self._sub_layers, name) if isinstance(name, int) and name < 0 else str(name), layer)

    def __delitem__(self, name: int | str) -> None:
        del self._sub_layers[_key(self._sub_layers, name)]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def forward(self, input: Any) -> Any:
        layers, at = list(self._sub_layers.values()), 0
        while at < len(layers):
            layer, at = layers[at], at + 1
            if type(layer) in _TAKE_ACTIVATION and at < len(layers) and (act := _fused_activation(layer, layers[at])):
                input, at = layer._forward_with(input, act), at + 1
            else:
                input = layer(input)
        return input


class ParameterList(Layer):
    """A list of parameters, which are registered with the layer that holds it."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __getitem__(self, idx: int) -> ParamBase:
        return self._parameters[_key(self._parameters, idx)]

    def __setitem__(self, idx: int, param: Parameter) -> None:
        self.add_parameter(str(idx) if idx >= 0 else _key(self._parameters, idx), param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[ParamBase]:
        return iter(self._parameters.values())

    def append(self, parameter: Parameter) -> "ParameterList":
        self.add_parameter(str(len(self)), parameter)
        return self


class LayerList(Layer):
    """A list of layers, which are registered with the layer that holds it."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    @overload
    def __getitem__(self, idx: int) -> Layer: ...
    @overload
    def __getitem__(self, idx: slice) -> "LayerList": ...
    def __getitem__(self, idx: int | slice) -> Layer:
        return type(self)(list(self)[idx]) if isinstance(idx, slice) else self._sub_layers[_key(self._sub_layers, idx)]

    def __setitem__(self, idx: int, sublayer: Layer) -> None:
        self.add_sublayer(str(idx) if idx >= 0 else _key(self._sub_layers, idx), sublayer)

    def __delitem__(self, idx: int | slice) -> None:
        layers = list(self)
        del layers[idx]
        self._renumber(layers)

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def append(self, sublayer: Layer) -> "LayerList":
        self.add_sublayer(str(len(self)), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> "LayerList":
        for layer in list(sublayers):
            self.append(layer)
        return self

    def insert(self, index: int, sublayer: Layer) -> None:
        if not isinstance(sublayer, Layer):
            raise ArgumentTypeError(f"a LayerList holds Layers, but got {type(sublayer).__name__}")
        layers = list(self)
        layers.insert(index, sublayer)
        self._renumber(layers)

    def _renumber(self, layers: list[Layer]) -> None:
        self._sub_layers.clear()
        self.extend(layers)
