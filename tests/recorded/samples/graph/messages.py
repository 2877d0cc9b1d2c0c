"""Message passing. Node 1 has no segment and gets no message."""

from recorded.harness import fixed, floats, ints, positive, rand
from recorded.samples._operators import P, function_sample

REDUCTIONS = ("sum", "mean", "max", "min")
X, SOURCE, TARGET = rand(4, 2), ints(0, 1, 2, 0, 3), ints(2, 0, 2, 3, 2)
TIED = floats([1], [1], [-3])


def segments(x, ids):
    return [getattr(P.geometric, f"segment_{how}")(x, ids) for how in REDUCTIONS]


def from_nodes(x, source, target, size=None):
    return [P.geometric.send_u_recv(x, source, target, how, size) for how in REDUCTIONS]


def with_edges(*inputs):
    pairs = zip(("div", "sub", "mul", "add", "mul"), (*REDUCTIONS, "mean"))
    return [P.geometric.send_ue_recv(*inputs, message, how, out_size=5) for message, how in pairs]


def between_nodes(*inputs):
    return [P.geometric.send_uv(*inputs, message) for message in ("add", "sub", "mul", "div")]


def ties(x, source, target):
    return [P.incubate.segment_max(x, target), P.incubate.graph_send_recv(x, source, target, "min")]


SAMPLES = {
    "segments": function_sample(segments, X, ints(0, 0, 2, 2)),
    "segments of integers": function_sample(segments, ints(1, 2, -3, -4), ints(0, 0, 2, 2, dtype="int32")),
    "from nodes": function_sample(from_nodes, X, SOURCE, TARGET),
    "from nodes, sized by a tensor": function_sample(from_nodes, X, SOURCE, TARGET, fixed(ints(6))),
    "with edges": function_sample(with_edges, X, positive(5, 1), SOURCE, TARGET),
    "between nodes": function_sample(between_nodes, X, positive(4, 2), SOURCE, TARGET),
    "ties": function_sample(ties, TIED, ints(0, 1, 2), ints(0, 0, 2), smooth=False),
}
