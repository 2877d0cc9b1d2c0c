"""The operators that 2.x's tensor functions brought. `recorded.eager.tensor_functions` has the functions themselves."""

import importlib

import numpy as np

from recorded.harness import Feed, Sample, constant, fixed, floats, fluid, ints, positive, rand

P = importlib.import_module(fluid.__name__.rpartition(".")[0])
A, B = rand(2, 3), rand(2, 3, salt=1)
SQUARE = fixed(rand(2, 2, 2) + 2 * np.eye(2, dtype="float32"))
INDICES = fixed(ints([2, 0], [1, 2]))
ODD = floats([1, np.nan], [np.inf, 0])


def sample(build, *feeds, **options):
    """The copy hides the names of the temporaries, which differ where a function is composed otherwise."""

    def copied(*inputs):
        made = build(*inputs)
        with fluid.unique_name.guard("copy_"):
            return [fluid.layers.assign(each) for each in (made if isinstance(made, (list, tuple)) else [made])]

    return Sample(copied, *feeds, release="2.4", **options)


def each(*names):
    return lambda *inputs: [getattr(P, name)(*inputs) for name in names]


def assigned(x, item, value):
    x = x * 1.0
    x[item] = value
    return x


def trained_by_adamw(sparse):
    def build(rows):
        start = fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(A))
        loss = P.mean(P.square(fluid.embedding(rows, [2, 3], sparse, param_attr=start)))
        P.optimizer.AdamW(0.1, 0.8, 0.9, 0.01, weight_decay=0.5, lazy_mode=sparse).minimize(loss)
        return loss

    return Sample(build, ints(1, 1), steps=3, release="2.4")


SAMPLES = {
    "adamw": trained_by_adamw(False),
    "adamw on sparse rows": trained_by_adamw(True),
    "functions of small numbers": sample(each("tan", "sinh", "cosh", "asinh", "atanh", "expm1", "erfinv", "trunc"), A),
    "functions of large numbers": sample(
        each("acosh", "log2", "log10", "log1p", "lgamma", "digamma"), positive(2, 3) + 1
    ),
    "logit": sample(lambda x: P.logit(x, 0.3), floats([0.1, 0.4, 0.6, 0.9])),
    "tests of each element": sample(each("isnan", "isinf", "isfinite"), ODD),
    "functions of pairs": sample(each("atan2", "fmax", "fmin", "heaviside"), A, B),
    "lerp": sample(P.lerp, fixed(A), fixed(rand(3)), Feed(floats(0.3), fixed=True, constant=True)),
    "bits": sample(each("bitwise_and", "bitwise_or", "bitwise_xor"), ints(5, -3), ints(6, 9)),
    "bitwise_not": sample(P.bitwise_not, ints(5, -3)),
    "isclose": sample(
        lambda x, y: P.isclose(x, y, 0.5, 0.2, True), ODD, floats([1.5, np.nan], [3, 0.5]), declared=False
    ),
    "equal_all": sample(lambda x, y: [P.equal_all(x, x), P.equal_all(x, y)], A, B),
    "expand_v2": sample(lambda x: P.expand(x, [2, -1, 3]), rand(2, 1), declared=False),
    "expand_v2 by a tensor": sample(
        lambda x, n: P.expand(x, [n, 3]), fixed(rand(3)), fixed(ints(2, dtype="int32")), declared=False
    ),
    "expand_as_v2": sample(lambda x, y: P.expand_as(x, y), fixed(rand(3)), Feed(A, fixed=True, constant=True)),
    "tile": sample(lambda x: [P.tile(x, [2]), P.tile(x, [2, 1, 2])], A),
    "repeat_interleave": sample(lambda x: P.repeat_interleave(x, 2, 1), fixed(A)),
    "repeat_interleave by a tensor": sample(lambda x, n: P.repeat_interleave(x, n, 0), A, ints(1, 2), declared=False),
    "where": sample(lambda x, y: P.where(x > y, x, y), A, B),
    "masked_select": sample(lambda x: P.masked_select(x, x > 0), A, declared=False),
    "top_k_v2": sample(lambda x: [*P.topk(x, 2), *P.topk(x, 1, 0, False)], fixed(A)),
    "kthvalue": sample(lambda x: [*P.kthvalue(x, 2), *P.kthvalue(x, 1, 0)], fixed(A), declared=False),
    "searchsorted": sample(
        lambda x, y: [P.searchsorted(x, y), P.searchsorted(x, y, True, True)], ints(1, 3, 5), ints([3, 6])
    ),
    "take_along_axis": sample(lambda x, at: P.take_along_axis(x, at, 1), fixed(A), INDICES),
    "put_along_axis": sample(
        lambda x, at, v: P.put_along_axis(x, at, v, 1), fixed(A), INDICES, fixed(rand(2, 2)), grad=False, smooth=True
    ),
    "put_along_axis adding": sample(
        lambda x, at, v: P.put_along_axis(x, at, v, 1, "add"),
        fixed(A),
        INDICES,
        fixed(rand(2, 2)),
        grad=False,
        smooth=True,
    ),
    "index_add": sample(lambda x, at, v: P.index_add(x, at, 1, v), fixed(A), fixed(ints(2, 0)), fixed(rand(2, 2))),
    "diagonal": sample(lambda x: P.diagonal(x, -1, 2, 0), fixed(rand(2, 2, 3))),
    "diag_v2": sample(lambda x, y: [P.diag(x, 1), P.diag(y, -1, 7)], fixed(A), fixed(rand(2)), grad=False, smooth=True),
    "set_value": sample(
        lambda x: assigned(x, (1, slice(None, None, -2)), np.array([5, 6], "float32")),
        fixed(A),
        grad=False,
        smooth=True,
    ),
    "set_value from a tensor": sample(
        lambda x, v: assigned(x, (Ellipsis, slice(1, 3)), v), fixed(A), fixed(rand(2)), grad=False, smooth=True
    ),
    "shared extremes": sample(
        lambda x: [P.amax(x, 1), P.amin(x, None, True)], floats([1, 3, 3], [1, 2, 0]), smooth=False
    ),
    "norms": sample(lambda x: [P.norm(x, 3, 1, True), P.norm(x, 1), P.norm(x, "fro", [0, 1])], fixed(A)),
    "logsumexp": sample(lambda x: [P.logsumexp(x), P.logsumexp(x, 1, True)], A),
    "cumprod": sample(lambda x: P.cumprod(x, 1), A),
    "flattened": sample(
        lambda x: [P.cumsum(x), P.argmax(x), P.argmin(x, dtype="int32")], fixed(A), grad=False, smooth=True
    ),
    "sum as another dtype": sample(
        lambda x, n: [P.sum(x, 1, "float64"), P.sum(n)], A, ints(1, 2, dtype="int32"), tolerance=1e-5
    ),
    "gather along an axis": sample(lambda x, at: P.gather(x, at, 1), A, ints(2, 0, 2), grad=False, smooth=True),
    "roll": sample(lambda x: [P.roll(x, 1), P.roll(x, [1, -1], [0, 1])], fixed(A)),
    "square matrices": sample(
        lambda x: [P.inverse(x), P.linalg.det(x), P.linalg.matrix_power(x, -2)], SQUARE, declared=False
    ),
    "cholesky": sample(lambda x: P.linalg.cholesky(P.matmul(x, x, True), True), SQUARE),
    "solve": sample(lambda x, y: P.linalg.solve(x, y), SQUARE, fixed(rand(2, 2, 1))),
    "einsum": sample(lambda x, y: P.einsum("ij,kj->ik", x, y), fixed(A), fixed(B)),
    "tril_triu": sample(lambda x: [P.tril(x, 1), P.triu(x, -1)], rand(2, 3, 3)),
    "scatter_nd_add": sample(P.scatter_nd_add, fixed(A), fixed(ints([1], [1], [0])), fixed(rand(3, 3))),
    "eye and linspace": sample(lambda: [P.eye(2, 3, "int64"), P.linspace(0, 9, 3, "int32"), P.linspace(1, 2, 1)]),
    "certain integers": sample(lambda: [P.randint(3, 4, [2], "int32"), P.sort(P.randperm(4, "int32"))]),
    "flip and unbind": sample(lambda x: [P.flip(x, [0, 1]), *P.unbind(x, 1)], fixed(A)),
    "bmm": sample(P.bmm, rand(2, 1, 3), rand(2, 3, 2)),
    "mv": sample(P.mv, A, fixed(rand(3))),
    "addmm": sample(lambda c, x, y: P.addmm(c, x, y, 0.5, 2.0), fixed(rand(2, 2)), fixed(A), fixed(rand(3, 2))),
    "allclose": sample(lambda x, y: [P.allclose(x, y), P.allclose(x, y, 0.1, 2.0)], A, B),
    "trace": sample(lambda x: P.trace(x, 1, 0, 2), fixed(rand(2, 2, 3))),
    "certain draws": sample(
        lambda x: [P.bernoulli(x), P.multinomial(x, 2, True), P.poisson(x * 0)], constant(floats([0, 1], [1, 0]))
    ),
}
