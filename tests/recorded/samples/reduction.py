from recorded.harness import Sample, fixed, floats, fluid, ids, ints, positive, rand

L = fluid.layers
X, TIES = rand(2, 3, 4), floats([1, 3, 3, 0], [2, 2, 2, 2], [0, 5, 0, 1])


def every_way(layer):
    return lambda x: [
        layer(x),
        layer(x, 1),
        layer(x, -1, True),
        layer(x, [0, 2]),
    ]


def differentiable(layer):
    def build(x):
        values, indices = layer(x)
        values.stop_gradient = False
        return values, indices

    return build


SAMPLES = {
    **{
        name: Sample(every_way(getattr(L, name)), X)
        for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
    },
    **{
        f"{name} of integers": Sample(every_way(getattr(L, name)), ids(2, 3, 4, below=9).astype("int32"))
        for name in ("reduce_sum", "reduce_mean", "reduce_max")
    },
    **{name: Sample(every_way(getattr(L, name)), X > -0.6) for name in ("reduce_all", "reduce_any")},
    "reduce_prod": Sample(every_way(L.reduce_prod), positive(2, 3, 2)),
    "reduce_max at ties": Sample(lambda x: L.reduce_max(x, 1), TIES, smooth=False),
    "reduce_min at ties": Sample(L.reduce_min, TIES, smooth=False),
    "reduce everything, keeping the axes": Sample(
        lambda x: L.reduce_mean(x, keep_dim=True), X, grad=False, smooth=True
    ),
    "mean": Sample(L.mean, X),
    "cumsum": Sample(
        lambda x: [L.cumsum(x), L.cumsum(x, 1, True), L.cumsum(x, 0, reverse=True), L.cumsum(x, 2, True, True)], X
    ),
    "topk": Sample(differentiable(lambda x: L.topk(x, 2)), X),
    "topk of 1 at ties": Sample(lambda x: L.topk(x, 1), TIES, grad=False),
    "topk with a tensor for k": Sample(
        L.topk, X, fixed(ints(3, dtype="int32")), declared=False, grad=False, smooth=True
    ),
    "argsort": Sample(differentiable(L.argsort), X),
    "argsort descending": Sample(lambda x: L.argsort(x, 1, True), X, grad=False, smooth=True),
    "argsort at ties": Sample(L.argsort, TIES, grad=False),
    "argmax": Sample(lambda x: [L.argmax(x), L.argmax(x, -1), L.argmin(x, 1)], X),
    "argmax at ties": Sample(lambda x: [L.argmax(x, 1), L.argmin(x, 1)], TIES),
}
