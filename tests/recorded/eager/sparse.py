"""`paddle.sparse`, as far as Paddle runs it on a CPU. tests/paddle_api/test_sparse.py has the rest."""

from recorded.eager import Scenarios, tensor
from recorded.harness import rand
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH = ("2.4", "2.6")
X, Y = ([0, 1, 0], [-2, 0, 3]), ([5, -1, 0], [0, 0, 3])


def parts(x):
    return [x.shape, x.nnz(), x.values(), *([x.indices()] if x.is_sparse_coo() else [x.crows(), x.cols()])]


def converted(x, layout):
    return x.to_sparse_coo(len(x.shape)) if layout == "coo" else x.to_sparse_csr()


@SCENARIOS.add("coo", "csr", releases=BOTH)
def functions(layout):
    S, dense = P.sparse, tensor(*X)
    x, y = converted(dense, layout), converted(tensor(*Y), layout)
    yield parts(x), parts(converted(tensor(X, Y), layout)), parts(dense.to_sparse_coo(1))
    yield parts(S.transpose(x, [1, 0])), parts(S.reshape(x, [-1, 2])), parts(S.nn.ReLU6()(S.multiply(x, 3)))
    yield [getattr(S, name)(x, y).to_dense() for name in ("add", "subtract", "multiply")]
    S.square(S.sin(x)).backward()
    yield dense.grad if layout == "coo" else None  # Paddle gives none through CSR


@SCENARIOS.add(releases=BOTH)
def creation():
    unsorted = P.sparse.sparse_coo_tensor([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0])
    batch = P.sparse.sparse_csr_tensor([0, 1, 3, 0, 0, 1], [1, 0, 2, 1], [1.0, 2.0, 3.0, 4.0], [2, 2, 3])
    yield str(unsorted), parts(P.sparse.coalesce(unsorted)), str(batch), batch.to_dense()
    yield parts(P.sparse.nn.functional.softmax(batch))


@SCENARIOS.add(releases=("2.6",))
def sums_and_slices():
    S, coo, csr = P.sparse, tensor(X, Y).to_sparse_coo(2), tensor(*X).to_sparse_csr()
    yield [S.sum(coo, axis, keepdim=keep).to_dense() for axis in (0, 1, 2) for keep in (False, True)]
    yield parts(S.sum(csr)), parts(S.sum(csr, -1)), parts(S.slice(csr, [1], [-2], [9]))


@SCENARIOS.add("conv3d", "subm_conv3d", releases=BOTH)
def convolution(name):
    cloud = rand(2, 2, 4, 4, 1) > 0.7
    dense, weight, bias = tensor(*rand(2, 2, 4, 4, 2) * cloud), tensor(*rand(1, 3, 3, 2, 1)), tensor(0.5)
    out = getattr(P.sparse.nn.functional, name)(dense.to_sparse_coo(4), weight, bias, [1, 2, 1], [0, 1, 0])
    out.values().square().sum().backward()
    yield parts(out), weight.grad, bias.grad, dense.grad.sum(-1)


@SCENARIOS.add(releases=BOTH)
def layers():
    nn, points = P.sparse.nn, tensor(*rand(1, 2, 4, 4, 2) * (rand(1, 2, 4, 4, 1) > 0.3)).to_sparse_coo(4)
    norm, conv = nn.BatchNorm(2), nn.SubmConv3D(2, 3, 1)
    yield parts(nn.MaxPool3D(2)(points)), norm(points).values(), norm._mean, norm._variance
    yield [(each.name, each.shape) for each in norm.parameters() + conv.parameters()]
