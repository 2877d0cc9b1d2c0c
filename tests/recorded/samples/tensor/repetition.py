from recorded.harness import Feed, Sample, fixed, ints, rand
from recorded.samples._operators import L, P, function_sample, sizes

A = rand(2, 3)
X = rand(2, 3, 4)


SAMPLES = {
    "expand_v2": function_sample(lambda x: P.expand(x, [2, -1, 3]), rand(2, 1), declared=False),
    "expand_v2 by a tensor": function_sample(
        lambda x, n: P.expand(x, [n, 3]), fixed(rand(3)), fixed(ints(2, dtype="int32")), declared=False
    ),
    "expand_as_v2": function_sample(lambda x, y: P.expand_as(x, y), fixed(rand(3)), Feed(A, fixed=True, constant=True)),
    "tile": function_sample(lambda x: [P.tile(x, [2]), P.tile(x, [2, 1, 2])], A),
    "repeat_interleave": function_sample(lambda x: P.repeat_interleave(x, 2, 1), fixed(A)),
    "repeat_interleave by a tensor": function_sample(
        lambda x, n: P.repeat_interleave(x, n, 0), A, ints(1, 2), declared=False
    ),
    "expand": Sample(lambda x: L.expand(x, [2, 1, 3]), rand(2, 3, 1)),
    "expand by tensors": Sample(
        lambda x, n, all: [L.expand(x, [n, 2]), L.expand(x, all)], rand(2, 2), sizes(3), sizes(1, 2)
    ),
    "expand_as": Sample(L.expand_as, fixed(rand(1, 3, 2)), Feed(X, fixed=True, constant=True), declared=False),
}
