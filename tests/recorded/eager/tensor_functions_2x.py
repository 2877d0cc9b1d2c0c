"""The tensor functions whose results depend on the release of Paddle 2, or that only 2.6 has."""

import numpy as np

from recorded.eager import Scenarios
from recorded.eager.tensor_functions import ARRAYS, described, evaluate, expressions
from recorded.samples._operators import P

SCENARIOS = Scenarios()
# Each runs in dygraph mode and in a program.
IN_BOTH = """
P.linalg.pinv(a); P.linalg.cond(b @ b.t()); P.linalg.cond(c[:, :2], 'nuc'); P.linalg.cond(c[:, :2], -1); P.linalg.cov(a)
P.linalg.cov(a, fweights=i + 1, aweights=v); P.linalg.corrcoef(a); P.linalg.slogdet(a[:, :2]); P.nanmedian(odd, 1)
P.quantile(c, [0.2, 1], [0, 2], True); P.quantile(odd, 0.2, 1); P.nanquantile(odd, 0.2, 1); P.gcd(n, i * 6)
P.lcm(n, i * 6); P.take(a, n % 6 - 3); P.take(a, n, 'wrap'); P.take(a, n, 'clip'); P.take_along_axis(a[:1], n % 3, 1)
P.to_tensor([v, v]); P.full_like(a, v[0]); P.roll(a, i[:1], 1); P.arange(0, 3, 1.5); P.to_tensor(np.float64(1))
P.to_tensor(np.int32(1)); P.to_tensor(2.5); a.sum(); v[0]; a[i[0]]; a[i[:1]]; c[i, i]; c[i.unsqueeze(1), i]; v[0, None]
P.broadcast_to(v, P.shape(a)); -n // 2; assigned(n * 1.0, (slice(None), [0, 2]), 0.0); assigned(n * 1.0, i, v)
"""
IN_2_6 = """
P.full([], 2); P.rank(a); v[0] * 2 + 1; v[0] > 0; P.stack([v[0], v[1]]); P.reshape(v[0], [i[0], -1]); P.unbind(v)
P.median(v[0]); P.diag(v[0]); P.mean(n); P.any(a); P.exp(n); P.add(a, b.astype('float64')); P.quantile(a, 0.3)
P.linalg.householder_product(a.t(), v[:2]); P.cdist(a, b); P.cdist(a, b, 2, 'use_mm_for_euclid_dist'); P.vander(v, 4)
P.trapezoid(c, v, axis=1); P.cumulative_trapezoid(a, dx=2.0); P.diff(c, 2, 1); P.multigammaln(v + 1, 3)
P.frexp(n * 1.0)
P.logaddexp(a, v); P.hypot(a, v); P.ldexp(a, n); P.nan_to_num(odd / 0, 1, 2); P.polar(v, a[0]).imag(); P.combinations(v)
P.unflatten(c, 1, [1, -1]); P.atleast_2d(v[0], v); P.atleast_3d(v[0], v, a); P.vsplit(c, [1, 1]); P.unfold(c, 1, 2, 1)
P.as_strided(c, [2, 3], [2, 1], 8); P.view(a, 'int32'); P.index_fill(c, i, 1, -1); P.masked_fill(a, n > 3, 2)
P.select_scatter(c, a, 2, -1); P.diagonal_scatter(a, v[:2]); P.take_along_axis(a, i[None, :2], 0, False); a.sigmoid()
P.put_along_axis(a, n % 2, b, 1, 'amax', False); P.put_along_axis(a, i[None, :2], b, 0, broadcast=False)
c[:, i]; c[i, :, i]; c[:, i, i]; c[0, :, [1, 0]]; c[..., i[:, None]]; c[[[0], [1]]]; c[:, v > 1]; c[True, i]
c[i[:2] > 0, 1:]; c[False]; c[[i[0], 0]]; c[::-1, i]; assigned(c, (i[:2], slice(None), i[:2]), a); assigned(a, n > 3, b)
assigned(c, (0, slice(1, None), [1, 0]), b[:, :2])
"""
# Each changes `x`, a copy of `n`, while `y` is its second column.
WRITES = """
x[0][1] = 9; x[:, 1].zero_(); x.t()[1] = 9; x[[0]].zero_(); x.unbind()[1].fill_(8); x.split(3, 1)[1].zero_()
x[0].set_value(x[1].numpy()); x[0].reshape([3, 1]).zero_(); x.add_(x); x.reshape_([6]); x.fill_diagonal_(1, 1)
x.index_add_(P.to_tensor([1]), 1, x[:, :1] * 1); x.remainder_(x * 0 + 2)
"""
WRITES_IN_2_6 = "x.abs_().gcd_(x * 0 + 2); P.where_(x > 3, x, -x); x.masked_fill_(x > 3, 1); y.neg_()"


def tensors():
    return {name: P.to_tensor(array) for name, array in ARRAYS.items()}


@SCENARIOS.add(*expressions(IN_BOTH), releases=["2.4", "2.6"])
@SCENARIOS.add(*expressions(IN_2_6), releases=["2.6"])
def expression(text):
    yield [[each.shape, *described(each.numpy())] for each in evaluate(text, tensors())]


@SCENARIOS.add(*expressions(WRITES), releases=["2.4", "2.6"])
@SCENARIOS.add(*expressions(WRITES_IN_2_6), releases=["2.6"])
def write(text):
    x = P.to_tensor(ARRAYS["n"])
    y = x[:, 1]
    exec(text, {"P": P, "x": x, "y": y})
    yield x, y


@SCENARIOS.add(releases=["2.4", "2.6"])
def default_dtype():
    P.set_default_dtype("float64")
    try:
        made = [P.ones([1]), P.zeros([1]), P.full([1], 2), P.eye(1), P.linspace(0, 1, 2), P.arange(2.0), P.arange(2)]
    finally:
        P.set_default_dtype("float32")
    yield [np.array(each).dtype.name for each in made]
