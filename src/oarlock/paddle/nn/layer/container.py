"""Layers that hold others."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView

from oarlock.frontend.dygraph.containers import LayerList, ParameterList, Sequential
from oarlock.frontend.dygraph.layer import Layer

__all__ = ["LayerDict", "LayerList", "ParameterList", "Sequential"]


class LayerDict(Layer):
    def __init__(self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __getitem__(self, key: str) -> Layer:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: object) -> bool:
        return key in self._sub_layers

    def clear(self) -> None:
        self._sub_layers.clear()

    def pop(self, key: str) -> Layer:
        return self._sub_layers.pop(key)

    def keys(self) -> KeysView[str]:
        return self._sub_layers.keys()

    def items(self) -> ItemsView[str, Layer]:
        return self._sub_layers.items()

    def values(self) -> ValuesView[Layer]:
        return self._sub_layers.values()

    def update(self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]]) -> None:
        for key, layer in dict(sublayers).items():
            self.add_sublayer(key, layer)
