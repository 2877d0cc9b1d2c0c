"""Rows in a random order."""

from recorded.harness import Sample, constant, fixed, floats, fluid, ints, rand
from recorded.samples._operators import L, P, function_sample

SAMPLES = {
    "shuffle_batch": Sample(lambda *xs: fluid.contrib.layers.shuffle_batch(*xs), rand(2, 3, 2), fixed(ints(5))),
    "shuffle_batch again": Sample(lambda x: fluid.contrib.layers.shuffle_batch(x, -77), rand(5, 2), steps=3),
    "randint with a seed": Sample(lambda: L.randint(-5, 2**30, [2, 4], stop_gradient=True, seed=5)),
    "randint from 0": Sample(lambda: L.randint(9, shape=[4], dtype="int32", stop_gradient=True, seed=77)),
    "randperm": Sample(lambda: L.argsort(L.randperm(5))[0], grad=False),
    "certain integers": function_sample(lambda: [P.randint(3, 4, [2], "int32"), P.sort(P.randperm(4, "int32"))]),
    "certain draws": function_sample(
        lambda x: [P.bernoulli(x), P.multinomial(x, 2, True), P.poisson(x * 0)], constant(floats([0, 1], [1, 0]))
    ),
}
