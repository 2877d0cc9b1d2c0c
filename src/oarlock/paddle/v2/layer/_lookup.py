"""Finding layers in the graph."""

from typing import Any

from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.topology import Layers, Topology

__all__ = ["get_layer", "parse_network"]


def get_layer(name: str) -> LayerOutput | None:
    return graph().layers.get(name)


def parse_network(output_layers: Layers, extra_layers: Layers | None = None) -> Any:
    return Topology(output_layers, extra_layers).proto()
