from recorded.harness import Feed, Sample, fixed, floats, ints, rand
from recorded.samples._operators import L, P, function_sample

A = fixed(rand(2, 3))
SPARSE = fixed(floats([0, 2, 0], [1, 0, 3]))
BATCH_A = rand(2, 3)
B = rand(2, 3, salt=1)
INDICES = fixed(ints([2, 0], [1, 2]))
X = rand(2, 3, 4)


SAMPLES = {
    "index_select": Sample(lambda x, at: L.index_select(x, at, 1), A, fixed(ints(2, 0, 2, 2))),
    "index_sample": Sample(L.index_sample, A, fixed(ints([2, 2], [1, 0]))),
    "nonzero": Sample(L.nonzero, SPARSE, grad=False),
    "nonzero by axis": Sample(lambda x: L.nonzero(x, True), SPARSE, grad=False),
    "scatter_nd_add": Sample(L.scatter_nd_add, A, fixed(ints([1], [1], [0])), fixed(rand(3, 3))),
    "scatter_nd": Sample(
        lambda at, x: L.scatter_nd(at, x, [2, 3]), fixed(ints([1, 2], [1, 2])), fixed(rand(2)), smooth=False
    ),
    "where 2.4": function_sample(lambda x, y: P.where(x > y, x, y), BATCH_A, B),
    "masked_select": function_sample(lambda x: P.masked_select(x, x > 0), BATCH_A, declared=False),
    "take_along_axis": function_sample(lambda x, at: P.take_along_axis(x, at, 1), fixed(BATCH_A), INDICES),
    "put_along_axis": function_sample(
        lambda x, at, v: P.put_along_axis(x, at, v, 1),
        fixed(BATCH_A),
        INDICES,
        fixed(rand(2, 2)),
        grad=False,
        smooth=True,
    ),
    "put_along_axis adding": function_sample(
        lambda x, at, v: P.put_along_axis(x, at, v, 1, "add"),
        fixed(BATCH_A),
        INDICES,
        fixed(rand(2, 2)),
        grad=False,
        smooth=True,
    ),
    "index_add": function_sample(
        lambda x, at, v: P.index_add(x, at, 1, v), fixed(BATCH_A), fixed(ints(2, 0)), fixed(rand(2, 2))
    ),
    "gather along an axis": function_sample(
        lambda x, at: P.gather(x, at, 1), BATCH_A, ints(2, 0, 2), grad=False, smooth=True
    ),
    "scatter_nd_add 2.4": function_sample(
        P.scatter_nd_add, fixed(BATCH_A), fixed(ints([1], [1], [0])), fixed(rand(3, 3))
    ),
    "gather": Sample(L.gather, rand(4, 2), ints(3, 0, 1)),
    "gather repeats": Sample(L.gather, rand(4, 2), ints([3], [0], [3]), grad=False, smooth=True),
    "gather repeats, adding": Sample(
        lambda x, at: L.gather(x, at, overwrite=False), rand(4, 2), ints(3, 0, 3, dtype="int32")
    ),
    "gather_nd": Sample(
        lambda x, a, b: [L.gather_nd(x, a), L.gather_nd(x, b)], X, ints([1, 2], [0, 1], [1, 2]), ints([[0, 1, 3]])
    ),
    "scatter": Sample(L.scatter, Feed(rand(4, 2), constant=True), ints(2, 0), rand(2, 2)),
    "scatter repeats": Sample(
        lambda *given: [L.scatter(*given), L.scatter(*given, overwrite=False)],
        rand(4, 2),
        ints(2, 0, 2),
        rand(3, 2),
        grad=False,
    ),
    "where": Sample(L.where, X > 0.5),
}
