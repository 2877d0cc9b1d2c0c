"""Each sampler takes every neighbour here, so nothing is random. tests/paddle_api/test_geometric.py has the draws."""

from recorded.harness import Sample, ints, positive
from recorded.samples._operators import P, function_sample

ROW, STARTS = ints(3, 7, 0, 9, 1, 4, 2, 9, 3, 9, 1, 9, 7), ints(0, 2, 4, 5, 6, 7, 9, 11, 11, 13, 13)
EDGE_IDS, NODES = ints(*range(20, 33)), ints(8, 2, 0)


def neighbors(row, starts, nodes, ids):
    return P.geometric.sample_neighbors(row, starts, nodes, 2, ids, True)


def weighted(row, starts, weights, nodes):
    return [P.assign(each) for each in P.geometric.weighted_sample_neighbors(row, starts, weights, nodes, 2)]


def hops(row, starts, nodes, ids):
    return P.incubate.graph_khop_sampler(row, starts, nodes, [5, 5], ids, True)


def reindexed(nodes, first, first_counts, second, second_counts):
    both = P.geometric.reindex_heter_graph(nodes, [first, second], [first_counts, second_counts])
    return [*P.geometric.reindex_graph(nodes, first, first_counts), *both]


TWO_KINDS = ints(8, 0, 4), ints(2, 1, dtype="int32"), ints(4, 7), ints(0, 2, dtype="int32")
SAMPLES = {
    "neighbors": function_sample(neighbors, ROW, STARTS, NODES, EDGE_IDS, declared=False),
    "weighted": Sample(weighted, ROW, STARTS, positive(13), NODES, release="2.6", grad=False, declared=False),
    "hops": function_sample(hops, ROW, STARTS, NODES, EDGE_IDS),
    "reindexed": function_sample(reindexed, ints(5, 0), *TWO_KINDS),
}
