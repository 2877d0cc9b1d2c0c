"""Rows in a random order."""

from recorded.harness import Sample, fixed, fluid, ints, rand

SAMPLES = {
    "shuffle_batch": Sample(fluid.contrib.layers.shuffle_batch, rand(2, 3, 2), fixed(ints(5))),
    "shuffle_batch again": Sample(lambda x: fluid.contrib.layers.shuffle_batch(x, -77), rand(5, 2), steps=3),
}
