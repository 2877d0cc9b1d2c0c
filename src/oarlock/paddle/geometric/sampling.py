"""Drawing neighbours. Those of node `n` are `row[colptr[n]:colptr[n + 1]]`."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name


def sample_neighbors(
    row: Variable,
    colptr: Variable,
    input_nodes: Variable,
    sample_size: int = -1,
    eids: Variable | None = None,
    return_eids: bool = False,
    perm_buffer: Variable | None = None,
    name: Name = None,
) -> tuple[Variable, ...]:
    """Returns up to `sample_size` neighbours of each node, how many each has, and if asked the ids of those edges."""
    inputs = {"Row": row, "Col_Ptr": colptr, "X": input_nodes, "Perm_Buffer": perm_buffer}
    attrs = {"sample_size": sample_size, "return_eids": return_eids, "flag_perm_buffer": perm_buffer is not None}
    inputs["Eids"] = edge_ids(eids, return_eids)
    return apply("graph_sample_neighbors", inputs, attrs, name, layer="sample_neighbors")[: 2 + return_eids]


def weighted_sample_neighbors(
    row: Variable,
    colptr: Variable,
    edge_weight: Variable,
    input_nodes: Variable,
    sample_size: int = -1,
    eids: Variable | None = None,
    return_eids: bool = False,
    name: Name = None,
) -> tuple[Variable, ...]:
    """Like `sample_neighbors`, but each draw picks one of the remaining edges in proportion to its weight."""
    inputs = {"row": row, "colptr": colptr, "edge_weight": edge_weight, "input_nodes": input_nodes}
    attrs = {"sample_size": sample_size, "return_eids": return_eids}
    return apply("weighted_sample_neighbors", inputs | {"eids": edge_ids(eids, return_eids)}, attrs, name)[
        : 2 + return_eids
    ]


def edge_ids(eids: Variable | None, return_eids: bool) -> Variable | None:
    if return_eids and eids is None:
        raise ArgumentError("return_eids is set, but the ids of the edges are not given")
    return eids if return_eids else None
