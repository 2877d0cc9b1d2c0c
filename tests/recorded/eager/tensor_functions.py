"""2.x's tensor functions and methods: each expression's dtypes, shapes, values and gradients."""

import numpy as np

from recorded.eager import Scenarios
from recorded.harness import floats, ints, positive, rand
from recorded.samples._operators import P
from recorded.samples.tensor.slicing import assigned

SCENARIOS = Scenarios()
ARRAYS = {
    "a": rand(2, 3),
    "b": rand(2, 3, salt=1),
    "c": rand(2, 3, 2),
    "v": positive(3),
    "n": ints([7, -3, 4], [0, 5, 2]),
    "i": ints(1, 0, 1),
    "odd": floats([1, np.nan, 2], [4, 3, 8]),
}
IN_BOTH_MODES = """
P.ones([2], 'int32'); P.zeros([1, 2]); P.full([2], 3); P.full_like(n, 2, 'float64'); P.ones_like(a); P.zeros_like(n)
P.arange(4); P.arange(5, 0, -2, 'float32'); P.linspace(0, 1, 3); P.logspace(0, 2, 3); P.eye(2, 3); P.diagflat(v, 1)
P.tril(a); P.triu(c, 1); P.tril_indices(3, 3, -1); P.triu_indices(2); P.meshgrid(v, v); P.assign([1.5, 2]); a.clone()
P.to_tensor([[1, 2]]); P.to_tensor(2.5); P.to_tensor([True]); P.to_tensor([1, 2], 'float32'); P.assign(np.ones(2))
P.add(a, v); P.subtract(v, a); a.multiply(b); a.divide(v); P.maximum(a, b); P.minimum(a, v); P.add_n([a, b])
P.pow(v, 2.5); P.pow(v, v); n % 3; P.floor_divide(n, n * 0 + 2); n / 2; a.neg(); P.frac(a * 5); v.log1p(); a.sgn()
P.clip(a, -0.2); a.clip(max=0.1); P.clip(n, 0, 4); P.clip(a, P.full([1], -0.2), 0.3); P.stanh(a); P.lerp(a, b, 0.2)
P.deg2rad(n); P.rad2deg(a); P.scale(a, 2, 1); a.abs().sqrt(); a.exp().log(); a.round(); P.increment(v[0] * 1, 2)
a.sum(); a.sum(-1, keepdim=True); (a > 0).sum(0); c.mean([0, 2]); a.mean(); c.max(1); c.min(keepdim=True); a.prod(1)
(a > 0).all(1); (a > 0).any(); P.nansum(odd, 1); P.nanmean(odd); P.count_nonzero(n, 1); a.cumsum(1); P.diff(a)
P.diff(n, axis=0, prepend=n); a.var(); c.std([0, 1], False, True); a.var(0); P.median(a); P.median(c, 1); P.numel(c)
P.median(n, 0, True); P.equal(n, 4); P.not_equal(a, b); P.less_than(a, v); P.greater_equal(n, n); P.is_empty(a)
P.logical_and(a > 0, b > 0); P.logical_not(a > 0); P.allclose(a, a + 1e-3, atol=0.01); P.allclose(a, b)
a.kthvalue(1, 0, True); P.argmax(c, 1); a.argmin(-1, True); P.argsort(a, 0, True); a.sort(); a.topk(2); P.nonzero(n)
P.nonzero(n, True); P.where(a > 0, a, v); P.where(a > 0, 1.0, 2.0); P.index_select(a, i, 1)
P.where(n, a, v); P.where(a * (a > 0), a, v)
P.index_sample(a, n.abs() % 3); P.shape(c); P.bucketize(a, v.sort() - 1); a.reshape([3, -1]); c.flatten(1); P.flatten(c)
a.unsqueeze([0, 2]).squeeze(0); c.transpose([2, 0, 1]); P.moveaxis(c, 0, -1); a.t(); c.T; P.concat([a, b], -1)
P.stack([a, b], 1); P.unbind(c, 1); P.split(a, [1, -1], 1); P.chunk(c, 2); P.flip(c, [0, -1]); P.rot90(a)
P.rot90(c, -1, [2, 1]); P.cast(a * 4, 'int32'); P.crop(a, [1, -1], [1, 1]); P.slice(c, [1], [1], [9])
P.strided_slice(a, [1], [0], [3], [2]); P.broadcast_to(v, [2, 3]); P.broadcast_tensors([a.unsqueeze(0), v])
P.repeat_interleave(a, 2); P.gather(a, i); P.gather_nd(c, i.reshape([1, 3])); P.scatter(a, i[:2], b)
P.scatter_nd(i.unsqueeze(1), v, [2]); P.take_along_axis(a, i.unsqueeze(0), 0); P.put_along_axis(n, i.unsqueeze(0), 9, 0)
a @ v; P.matmul(c, a, True, True); P.mm(a, b.t()); P.mv(a, v); P.dot(v, v); P.bmm(c, c.transpose([0, 2, 1]))
P.addmm(v[:2].unsqueeze(0), a, b.t(), 0.5, 2.0); P.inner(a, b); P.outer(v, a); P.kron(a, b); P.trace(c, 0, 0, 2)
P.trace(a, 1); P.cross(a, b); P.dist(a, b, 1); P.norm(a); P.norm(c, 3, [0, 1]); P.norm(a, float('inf'), 1)
P.tensordot(a, c); P.tensordot(c, c, [[1], [1]]); P.einsum('...j,...j', a, b); P.einsum('ji,jk', a, b); c[1, :, None]
c[None, ..., -1]; a[0, 1]; a[:, ::-1]; a[[1, 0, 1]]; a[[0]]; a[i]; a[i, i]; a[a > 0]; c[a > 0]; a[[True, False]]
a[i[0]]; assigned(n * 1.0, 0, 5.0); assigned(n * 1.0, (slice(None), -1), n[0, :2] * 2.0); assigned(n * 1.0, n > 3, 0.5)
assigned(n * 1.0, (slice(None), None, 1), 2.0); assigned(n * 1.0, ([0, 1], [2, 0]), 1.5)
P.unique(i); P.unique(n % 3, True, True, True); P.unique(n % 2, axis=1); P.trace(a, 0, 1, 0)
"""
EAGERLY = """
P.multiplex([a, b], i[:2].unsqueeze(1).astype('int32')); a + np.ones(3, 'float32')
(a > 0) & (b > 0); ~(a > 0); P.rank(c).reshape([1]); n | n * 2; n ^ n * 2; n / (n * 0 + 2); P.to_tensor(np.ones(2))
P.to_tensor(n, 'float32'); (a * 1).add_(b); (a * 1).reshape_([6]); (a * 1).scale_(2); P.ones([2]).zero_()
P.ones([2]).fill_(3); a.cpu(); assigned(a, (0, slice(1, None)), v[:2] * 2)
P.to_tensor([c.ndim, c.dim(), c.size, a.is_leaf, (a * 2).is_leaf, n.item(4)]); P.to_tensor(n.tolist())
P.to_tensor(P.broadcast_shape([2, 1], [3])); P.to_tensor([P.is_integer(n), P.is_floating_point(n)])
"""


def expressions(text):
    return [each for line in text.strip().splitlines() for each in line.split("; ")]


def evaluate(expression, tensors):
    made = eval(expression, {"P": P, "np": np, "assigned": assigned, **tensors})
    return list(made) if isinstance(made, (list, tuple)) else [made]


def described(array):
    return [array.dtype.name, np.nan_to_num(array, nan=-99) if array.dtype.kind == "f" else array]


@SCENARIOS.add(*expressions(IN_BOTH_MODES), *expressions(EAGERLY), releases=["2.4"])
def expression(text):
    tensors = {name: P.to_tensor(array, stop_gradient=name in ("n", "i", "odd")) for name, array in ARRAYS.items()}
    outputs = evaluate(text, tensors)
    yield [described(each.numpy()) for each in outputs]
    if not outputs[0].stop_gradient and outputs[0].dtype == P.float32:
        terms = [each * P.to_tensor(rand(*each.shape, salt=9)) for each in outputs if each.dtype == P.float32]
        sum(term.sum() for term in terms).backward()
        yield {name: each.grad for name, each in tensors.items() if each.grad is not None and each.grad.numpy().any()}
