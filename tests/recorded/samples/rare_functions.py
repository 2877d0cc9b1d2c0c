import numpy as np

from recorded.harness import Sample, constant, fixed, floats, fluid, ids, ints, positive, ragged, rand
from recorded.samples._operators import bare, named

L = fluid.layers  # 2.4 lacks many of these, so each is looked up only when its sample is built
A, B, IMAGE = fixed(rand(2, 3)), fixed(rand(2, 3, salt=1)), rand(1, 1, 3, 4)
NEAR = floats(1, np.nan, 100), floats(1.05, np.nan, 101)


def counted(use_cvm, x, rows):
    def build(x, counts):
        return named(L.continuous_value_model(x, counts, use_cvm))

    return Sample(build, x, constant(positive(rows, 2)), smooth=False)


def verdicts(x, y):
    return [
        L.allclose(x, y, rtol, atol, nan)
        for rtol, atol, nan in [(0.02, 0.04, True), (0.02, 0.0, True), (1.0, 1.0, False)]
    ]


def bicubic(**options):
    return Sample(lambda x: L.interpolate(x, resample="BICUBIC", **options), IMAGE)


SAMPLES = {
    "position encoding": Sample(lambda x: L.add_position_encoding(x, 0.5, 2.0), rand(2, 3, 6)),
    "position encoding of sequences": Sample(
        lambda x: L.add_position_encoding(x, 1.0, 50.0), ragged(rand(5, 2), [3, 2])
    ),
    "cvm": counted(True, positive(3, 4), 3),
    "cvm of sequences": counted(True, ragged(positive(3, 4), [1, 2]), 2),
    "cvm dropped": counted(False, ragged(positive(3, 4), [2, 1]), 2),
    "pad_constant_like": Sample(lambda x, y: L.pad_constant_like(x, y, 1.5), constant(rand(3, 2, 3)), rand(2, 2, 1)),
    "scatter_nd_add": Sample(L.scatter_nd_add, A, fixed(ints([1], [1], [0])), fixed(rand(3, 3))),
    "scatter_nd": Sample(
        lambda at, x: L.scatter_nd(at, x, [2, 3]), fixed(ints([1, 2], [1, 2])), fixed(rand(2)), smooth=False
    ),
    "diag": Sample(L.diag, fixed(rand(3)), grad=False),
    "diag of an array": Sample(lambda: L.diag(ints(3, 4, dtype="int32"))),
    "eye": Sample(lambda: L.eye(2, 3, dtype="int64")),
    "eye batched": Sample(lambda: named(L.eye(2, batch_shape=[3, 1])), grad=False),
    "linspace": Sample(lambda: L.linspace(1, -2, 5, "float64"), grad=False, declared=False),
    "linspace of one": Sample(lambda x: L.linspace(x, 9.0, 1, "float32"), fixed(floats(2)), grad=False, declared=False),
    "full": Sample(lambda: named(L.full([2, 1], 7, dtype="int32"))),
    "full_like": Sample(lambda x: [L.full_like(x, 2.5), L.full_like(x, 2.5, dtype="float64")], A, grad=False),
    "randint with a seed": Sample(lambda: L.randint(-5, 2**30, [2, 4], stop_gradient=True, seed=5)),
    "randint from 0": Sample(lambda: L.randint(9, shape=[4], dtype="int32", stop_gradient=True, seed=77)),
    "randperm": Sample(lambda: L.argsort(L.randperm(5))[0], grad=False),
    "addcmul": Sample(lambda x, y, z: L.addcmul(x, y, z, 0.5), A, B, fixed(rand(3))),
    "addmm": Sample(lambda c, x, y: L.addmm(c, x, y, 0.5, 2.0), fixed(rand(2, 2)), A, fixed(rand(3, 2))),
    "addmm broadcast": Sample(
        lambda *xs: L.addmm(*xs), fixed(rand(1, 2)), A, fixed(rand(3, 2)), grad=False, smooth=True
    ),
    "bmm": Sample(lambda *xs: L.bmm(*xs), ragged(rand(2, 1, 3), [2]), rand(2, 3, 2)),
    "allclose": Sample(verdicts, *NEAR, grad=False),
    "elementwise_equal": Sample(lambda *xs: L.elementwise_equal(*xs), ids(2, 3, below=2), ids(2, 3, below=3)),
    "flip": Sample(lambda x: L.flip(x, [0, -1]), fixed(rand(2, 2, 3))),
    "flip by axis": Sample(lambda x: bare("flip", {"X": x}, {"Out": x.dtype}, axis=[1]), A, release="2.4"),
    "log1p": Sample(lambda x: L.log1p(x), positive(2, 3)),
    "t": Sample(lambda x: L.t(x), A),
    "triangles": Sample(lambda x: [L.tril(x, -1), L.triu(x, 1)], rand(2, 3, 3)),
    "interpolate": Sample(lambda x: L.interpolate(x, [2, 5]), IMAGE),
    "bicubic": bicubic(out_shape=[4, 3]),
    "bicubic between centres": bicubic(scale=1.5, align_corners=False),
    "minus": Sample(
        lambda x, y: bare("minus", {"X": x, "Y": y}, {"Out": x.dtype}), ragged(rand(2, 3), [2]), rand(2, 3, salt=1)
    ),
    "fill": Sample(lambda: bare("fill", {}, {"Out": "int32"}, value=[1.0, -2.7, 3.0, 4.0], shape=[2, 2], dtype=2)),
}
