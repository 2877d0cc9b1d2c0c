import numpy as np

from recorded.harness import Sample, constant, fixed, ids, ragged, rand
from recorded.samples._operators import L, fed_operator, function_sample, sizes

A = rand(2, 3)
X = rand(2, 3, 4)
IMAGES = rand(2, 2, 4, 5)
ROWS = rand(3, 4)


def assigned(x, item, value):
    x = x * 1.0
    x[item] = value
    return x


SAMPLES = {
    "set_value": function_sample(
        lambda x: assigned(x, (1, slice(None, None, -2)), np.array([5, 6], "float32")),
        fixed(A),
        grad=False,
        smooth=True,
    ),
    "set_value from a tensor": function_sample(
        lambda x, v: assigned(x, (Ellipsis, slice(1, 3)), v), fixed(A), fixed(rand(2)), grad=False, smooth=True
    ),
    "slice": Sample(lambda x: [L.slice(x, [1, 2], [1, -3], [9, -1]), L.slice(x, [0], [-9], [1])], X),
    "slice by tensors": Sample(
        lambda x, at, ends: [L.slice(x, [1, 2], [at, 0], [3, 2]), L.slice(x, [1, 2], [0, 1], ends)],
        X,
        sizes(1),
        sizes(2, 3),
    ),
    "strided_slice": Sample(
        lambda x: [L.strided_slice(x, [1, 2], [0, 1], [3, 9], [2, 2]), L.strided_slice(x, [2], [3], [0], [-2])], X
    ),
    "strided_slice by a tensor": Sample(lambda x, step: L.strided_slice(x, [2], [0], [4], [step]), X, sizes(3)),
    "indexing": Sample(lambda x: [x[0], x[:, 1], x[:, -1, 1:3], x[1, 2, 3], x[:, :, 1::2], x[:, ::-1], x[:, :-1]], X),
    "indexing by a tensor": Sample(lambda x, at: [x[at], x[:, at:3]], X, sizes(1)),
    "crop": Sample(lambda x: L.crop(x, [-1, 2], [0, 1]), ragged(ROWS, [1, 2])),
    "crop like a tensor": Sample(L.crop, ROWS, constant(rand(2, 2)), sizes(1, 2)),
    "crop_tensor": Sample(lambda x: L.crop_tensor(x, [2, -1], [1, 1]), ROWS),
    "crop_tensor by tensors": Sample(fed_operator("crop_tensor", "X Shape Offsets"), ROWS, sizes(2, -1), sizes(0, 2)),
    "crop_tensor by some tensors": Sample(lambda x, n: L.scale(L.crop_tensor(x, [n, 3], [n, 0])), ROWS, sizes(1)),
    "crop_tensor of integers": Sample(lambda x: L.crop_tensor(x, [1, 2]), ids(2, 3, below=9)),
    "random_crop": Sample(lambda x: L.random_crop(x, [2, 3], 5), IMAGES, grad=False),
    "random_crop again": Sample(lambda x: L.random_crop(x, [2], -77), ROWS, steps=3),
}
