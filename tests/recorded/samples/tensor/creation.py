import numpy as np

from recorded.harness import Feed, Sample, fixed, floats, fluid, ints, rand
from recorded.samples._operators import P, bare, function_sample, named, sizes

L, init = fluid.layers, fluid.initializer
ROWS = rand(3, 2)
A = fixed(rand(2, 3))


def made(build, *feeds, **options):
    return Sample(build, *feeds, grad=False, **options)


def initialised(initializer, shape=(4, 5), dtype="float32"):
    return made(lambda: L.create_parameter(list(shape), dtype, default_initializer=initializer) * 1)


def counters():
    return L.autoincreased_step_counter(), L.autoincreased_step_counter("mine", begin=5, step=3)


def running_total(x):
    total = L.create_global_var([3, 2], 0.5, "float32", persistable=True, name="total")
    return L.assign(total + x, total)


SAMPLES = {
    "fill_constant": made(
        lambda: [L.fill_constant([2, 2], "float32", 1.5), L.ones([2], "int32"), L.zeros([1, 2], "bool")]
    ),
    "fill_constant exactly": made(
        lambda: [L.fill_constant([1], "int64", 2**53 + 1), L.fill_constant([1], "float64", 0.1)]
    ),
    "fill_constant of tensors": made(
        lambda n, shape, value: [
            L.assign(L.fill_constant([n, 2], "int64", 3)),
            L.fill_constant(shape, "float32", value),
        ],
        sizes(3),
        sizes(1, 2),
        fixed(floats(2.5)),
    ),
    "fill like a batch": made(lambda x: L.fill_constant_batch_size_like(x, [4, -1], "int64", 7, 0, 1), ROWS),
    "fill like a batch of sequences": made(
        lambda x: L.fill_constant_batch_size_like(x, [-1, 3], "float32", 1), Feed(ROWS, lengths=[[1, 2]])
    ),
    "fill like": made(lambda x: [L.zeros_like(x), L.ones_like(x)], ROWS),
    "assign arrays": made(
        lambda: [
            L.assign(each)
            for each in (rand(9, 9), ints([1, 2**40]), ints(1, 2, dtype="int32"), np.array([True, False]))
        ]
    ),
    "range": made(lambda: [L.range(0, 7, 2, "int32"), L.range(1, 0, -0.3, "float32"), L.range(5, 0, -2, "int64")]),
    "counters": made(counters, steps=3),
    "running total": made(running_total, ROWS, steps=3),
    "uniform_random": made(lambda: [L.uniform_random([3, 4], min=2.0, max=5.0, seed=3)], steps=2),
    "uniform_random of tensors": made(lambda n: L.uniform_random([n, 2], seed=-4), fixed(ints(3))),
    "gaussian_random": made(
        lambda: [L.gaussian_random([5, 9], 1.0, 2.0, 3), L.gaussian_random([3], seed=4, dtype="float64")]
    ),
    "uniform like a batch": made(lambda x: L.uniform_random_batch_size_like(x, [-1, 4], seed=5), ROWS),
    "gaussian like a batch": made(lambda x: L.gaussian_random_batch_size_like(x, [2, -1], 1, 1, seed=5), ROWS),
    "dropout": Sample(lambda x: L.dropout(x, 0.4, seed=7), rand(4, 6)),
    "dropout after a convolution": Sample(lambda x: L.dropout(L.conv2d(x, 3, 1), 0.5, seed=2), rand(1, 2, 2, 3)),
    "dropout upscaling": Sample(
        lambda x: L.dropout(x, 0.25, seed=7, dropout_implementation="upscale_in_train"), rand(4, 6)
    ),
    "dropout of none and of all": Sample(
        lambda x: [L.dropout(x, 0.0), L.dropout(x, 1.0, dropout_implementation="upscale_in_train")], ROWS
    ),
    "dropout in testing": made(
        lambda x: [L.dropout(x, 0.4, True), L.dropout(x, 0.4, True, dropout_implementation="upscale_in_train")], ROWS
    ),
    "Constant": initialised(init.Constant(0.3)),
    "Uniform": initialised(init.Uniform(-2.0, 3.0, seed=11)),
    "Uniform with a diagonal": initialised(init.Uniform(diag_num=3, diag_step=5, diag_val=2.0)),
    "Normal": initialised(init.Normal(1.0, 0.5)),
    "TruncatedNormal": initialised(init.TruncatedNormal(1.0, 0.5)),
    "Xavier": initialised(init.Xavier(), (2, 3, 2, 2)),
    "Xavier normal": initialised(init.Xavier(uniform=False, fan_in=3, fan_out=7)),
    "MSRA": initialised(init.MSRA(), (2, 3, 2, 2)),
    "MSRA normal": initialised(init.MSRA(uniform=False, fan_in=9)),
    "Bilinear": initialised(init.Bilinear(), (2, 1, 4, 4)),
    "NumpyArrayInitializer with more rows than declared": Sample(
        lambda words: L.embedding(words, [3, 2], param_attr=init.NumpyArrayInitializer(rand(5, 2))), ints([4], [1])
    ),
    "NumpyArrayInitializer": initialised(init.NumpyArrayInitializer(rand(4, 5).astype("float64"))),
    "arange": Sample(lambda: L.arange(1, 8, 3, "int64")),
    "eye": Sample(lambda: L.eye(2, 3, dtype="int64")),
    "eye batched": Sample(lambda: named(L.eye(2, batch_shape=[3, 1])), grad=False),
    "linspace": Sample(lambda: L.linspace(1, -2, 5, "float64"), grad=False, declared=False),
    "linspace of one": Sample(lambda x: L.linspace(x, 9.0, 1, "float32"), fixed(floats(2)), grad=False, declared=False),
    "full": Sample(lambda: named(L.full([2, 1], 7, dtype="int32"))),
    "full_like": Sample(lambda x: [L.full_like(x, 2.5), L.full_like(x, 2.5, dtype="float64")], A, grad=False),
    "fill": Sample(lambda: bare("fill", {}, {"Out": "int32"}, value=[1.0, -2.7, 3.0, 4.0], shape=[2, 2], dtype=2)),
    "eye and linspace": function_sample(
        lambda: [P.eye(2, 3, "int64"), P.linspace(0, 9, 3, "int32"), P.linspace(1, 2, 1)]
    ),
}
