from recorded.harness import Feed, Sample, fixed, floats, fluid, ints, rand

L = fluid.layers
A, B = fixed(rand(2, 3)), fixed(rand(2, 3, salt=1))
SPARSE = fixed(floats([0, 2, 0], [1, 0, 3]))


def bound(value):
    return Feed(floats(value), fixed=True, constant=True)


SAMPLES = {
    "arange": Sample(lambda: L.arange(1, 8, 3, "int64")),
    "clamp": Sample(lambda x: L.clamp(x, -0.3, 0.4), A),
    "clamp from below": Sample(lambda x: L.clamp(x, -0.3), A),
    "clamp by tensors": Sample(L.clamp, A, bound(-0.3), bound(0.4)),
    "logsumexp": Sample(lambda x: L.logsumexp(x, 1, True), A),
    "dot": Sample(L.dot, fixed(rand(4)), fixed(rand(4, salt=1))),
    "dot of rows": Sample(L.dot, A, B),
    "cross": Sample(L.cross, A, B),
    "cross along an axis": Sample(lambda x, y: L.cross(x, y, 1), fixed(rand(3, 3)), fixed(rand(3, 3, salt=1))),
    "dist": Sample(L.dist, A, fixed(rand(3))),
    "dist by the largest": Sample(lambda x, y: L.dist(x, y, float("inf")), A, B),
    "dist by count": Sample(lambda x, y: L.dist(x, y, 0), A, B, grad=False),
    "kron": Sample(L.kron, fixed(rand(2, 1, 2)), A),
    "trace": Sample(L.trace, A),
    "trace of a batch": Sample(lambda x: L.trace(x, -1, 1, 2), fixed(rand(2, 3, 4))),
    "diag_embed": Sample(lambda x: L.diag_embed(x, 1, 2, 0), A, grad=False, smooth=True),
    "index_select": Sample(lambda x, at: L.index_select(x, at, 1), A, fixed(ints(2, 0, 2, 2))),
    "index_sample": Sample(L.index_sample, A, fixed(ints([2, 2], [1, 0]))),
    "meshgrid": Sample(lambda x, y: L.meshgrid([x, y]), fixed(rand(2)), fixed(rand(3))),
    "nonzero": Sample(L.nonzero, SPARSE, grad=False),
    "nonzero by axis": Sample(lambda x: L.nonzero(x, True), SPARSE, grad=False),
    # The names differ: Paddle reshapes the result even if it has not flattened the input.
    "roll": Sample(lambda x: L.scale(L.roll(x, [1, -1], [0, 1])), A),
    "roll flat": Sample(lambda x: L.scale(L.roll(x, 2)), A),
}
