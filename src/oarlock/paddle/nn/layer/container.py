"""A layer that holds others by name."""

from collections.abc import Iterator
from typing import Any

from oarlock.frontend.dygraph.layer import Layer

__all__ = ["LayerDict"]


class LayerDict(Layer):
    def __init__(self, sublayers: Any = None) -> None:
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

    def clear(self) -> None:
        self._sub_layers.clear()

    def pop(self, key: str) -> Layer:
        return self._sub_layers.pop(key)

    def keys(self) -> Any:
        return self._sub_layers.keys()

    def items(self) -> Any:
        return self._sub_layers.items()

    def values(self) -> Any:
        return self._sub_layers.values()

    def update(self, sublayers: Any) -> None:
        for key, layer in dict(sublayers).items():
            self.add_sublayer(key, layer)
