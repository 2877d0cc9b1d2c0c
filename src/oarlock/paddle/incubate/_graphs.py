"""The spellings that `paddle.geometric` had before 2.4."""

from collections.abc import Sequence

from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.variable import Variable
from oarlock.paddle import geometric
from oarlock.paddle._arguments import Name
from oarlock.paddle.geometric import segment_max, segment_mean, segment_min, segment_sum
from oarlock.paddle.geometric.sampling import edge_ids

__all__ = [
    "graph_khop_sampler", "graph_reindex", "graph_sample_neighbors", "graph_send_recv", "segment_max", "segment_mean",
    "segment_min", "segment_sum",
]  # fmt: skip


def graph_send_recv(
    x: Variable,
    src_index: Variable,
    dst_index: Variable,
    pool_type: str = "sum",
    out_size: IntOrTensor | None = None,
    name: Name = None,
) -> Variable:
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size, name)


def graph_reindex(
    x: Variable,
    neighbors: Variable,
    count: Variable,
    value_buffer: Variable | None = None,
    index_buffer: Variable | None = None,
    flag_buffer_hashtable: bool = False,
    name: Name = None,
) -> tuple[Variable, Variable, Variable]:
    buffers = (value_buffer, index_buffer) if flag_buffer_hashtable else (None, None)
    return geometric.reindex_graph(x, neighbors, count, *buffers, name)


def graph_sample_neighbors(
    row: Variable,
    colptr: Variable,
    input_nodes: Variable,
    eids: Variable | None = None,
    perm_buffer: Variable | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: Name = None,
) -> tuple[Variable, ...]:
    buffer = perm_buffer if flag_perm_buffer else None
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids, buffer, name)


def graph_khop_sampler(
    row: Variable,
    colptr: Variable,
    input_nodes: Variable,
    sample_sizes: Sequence[int],
    sorted_eids: Variable | None = None,
    return_eids: bool = False,
    name: Name = None,
) -> tuple[Variable, ...]:
    """Samples neighbours for one hop after another, and numbers the nodes that it meets from 0.

    Returns the edges' sources and destinations, the old number of each node, the new numbers of `input_nodes`, and if
    asked the ids of the edges.

    Differs: a node has one number, even if `input_nodes` repeats it or a later hop comes back to it.
    """
    inputs = {"Row": row, "Eids": edge_ids(sorted_eids, return_eids), "Col_Ptr": colptr, "X": input_nodes}
    attrs = {"sample_sizes": sample_sizes, "return_eids": return_eids}
    return apply("graph_khop_sampler", inputs, attrs, name)[: 4 + return_eids]
