"""Numbering the nodes of a sampled subgraph from 0."""

from collections.abc import Sequence

from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name
from oarlock.paddle.tensor import concat


def reindex_graph(
    x: Variable,
    neighbors: Variable,
    count: Variable,
    value_buffer: Variable | None = None,
    index_buffer: Variable | None = None,
    name: Name = None,
) -> tuple[Variable, Variable, Variable]:
    """Returns the edges' sources and destinations in the new numbers, and the old number of each node."""
    inputs = {"X": x, "Neighbors": neighbors, "Count": count}
    buffers = {"HashTable_Value": value_buffer, "HashTable_Index": index_buffer}
    return apply("graph_reindex", inputs | buffers, name=name, layer="reindex_graph")


def reindex_heter_graph(
    x: Variable,
    neighbors: Sequence[Variable] | Variable,
    count: Sequence[Variable] | Variable,
    value_buffer: Variable | None = None,
    index_buffer: Variable | None = None,
    name: Name = None,
) -> tuple[Variable, Variable, Variable]:
    """Like `reindex_graph`, with neighbours and counts for each kind of edge."""
    neighbors, count = (each if isinstance(each, Variable) else concat(each) for each in (neighbors, count))
    return reindex_graph(x, neighbors, count, value_buffer, index_buffer, name)
