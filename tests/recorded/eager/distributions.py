"""`paddle.distribution`: values, shapes and gradients. 2.6 has more families, and 0-D scalars."""

from recorded.eager import Scenarios, tensor
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH = ("2.4", "2.6")
TRANSFORMS = {
    "Affine": lambda: (tensor(1, 2, 3), tensor(2, -1, 0.5)),
    "Chain": lambda: ([P.distribution.ExpTransform(), P.distribution.StickBreakingTransform()],),
    "Exp": tuple,
    "Independent": lambda: (P.distribution.ExpTransform(), 1),
    "Power": lambda: (tensor(2.5),),
    "Reshape": lambda: ((3,), (1, 3)),
    "Sigmoid": tuple,
    "Stack": lambda: ([P.distribution.ExpTransform(), P.distribution.TanhTransform()],),
    "StickBreaking": tuple,
    "Tanh": tuple,
}


def rounded(*tensors):
    """Paddle's formulas round otherwise, so small differences of large terms are lifted above the tolerance."""
    return [each.astype("float64") + 1 for each in tensors]


def pair(family):
    first, second = tensor([0.5, 1.5, 2], [0.3, 1, 4]), tensor([2, 3, 2.5], [1, 5, 6])
    make = getattr(P.distribution, family)
    if family in ("Categorical", "Dirichlet"):
        return first, make(first), make(second)
    if family in ("Normal", "Cauchy", "Gumbel", "Laplace"):
        return first, make(second, first), make(first, second)
    if family in ("Bernoulli", "Geometric"):
        return first, make(first / 7), make(second / 7)
    if family == "Multinomial":
        return first, make(5, first), None
    return first, make(first, second), make(second, first)


def observed(family):
    parameter, p, q = pair(family)
    special = {"Categorical": tensor(2, 0, dtype="int64", constant=True), "Multinomial": tensor(0, 2, 3, constant=True)}
    value = special.get(family, tensor([0.2, 0.3, 0.5], [0.6, 0.3, 0.1], constant=True))
    value = value + 2 if family == "Uniform" else value
    log_prob = p.log_pmf(3) if family == "Geometric" else p.log_prob(value)
    yield p.sample([4]).shape, p.entropy().shape, rounded(p.entropy(), log_prob.clip(-99))
    if family not in ("Categorical", "Uniform", "Cauchy", "Normal"):
        yield p.batch_shape, p.event_shape, p.mean, p.variance
    if family not in ("Multinomial", "Uniform", "Gumbel", "Geometric"):
        yield rounded(P.distribution.kl_divergence(p, q))
    if hasattr(p, "cdf"):
        yield p.cdf(value)
    (p.entropy() + getattr(p, "loc", 0)).sum().backward()  # Paddle crashes if `loc` is unused
    yield None if family == "Bernoulli" else rounded(parameter.grad)  # Paddle loses that one


@SCENARIOS.add("Normal", "Uniform", "Categorical", "Beta", "Dirichlet", "Multinomial", releases=BOTH)
def family(name):
    yield from observed(name)


@SCENARIOS.add("Bernoulli", "Cauchy", "Geometric", "Gumbel", "Laplace", "LogNormal", releases=("2.6",))
def later_family(name):
    yield from observed(name)


@SCENARIOS.add(releases=BOTH)
def from_numbers():
    D = P.distribution
    for each in (D.Normal(0.0, 2.0), D.Uniform(1, 3), D.Normal([0.0], [1.0, 2.0]), D.Beta(0.5, 2.0)):
        yield each.sample([2, 3]).shape, each.entropy().shape, rounded(each.entropy())
    yield D.Categorical([1.0, 3.0]).probs(tensor([1, 0], [1, 1], dtype="int64", constant=True))


@SCENARIOS.add(*TRANSFORMS, releases=BOTH)
def transform(name):
    f, x = getattr(P.distribution, f"{name}Transform")(*TRANSFORMS[name]()), tensor([0.1, 0.5, 0.9], [0.3, 0.2, 0.7])
    y = f.forward(x)
    yield y, f.forward_shape((2, 3))
    yield rounded(f.inverse(y), f.forward_log_det_jacobian(x), f.inverse_log_det_jacobian(y))


@SCENARIOS.add(releases=BOTH)
def transformed():
    D, loc = P.distribution, tensor([0, 1], [2, 3])
    base = D.Independent(D.Normal(loc, tensor([1, 2], [3, 4])), 1)
    seen = D.TransformedDistribution(base, [D.AffineTransform(tensor(1, 2), tensor(3, 4)), D.SigmoidTransform()])
    log_prob = seen.log_prob(tensor([0.2, 0.4], [0.6, 0.9]))
    log_prob.sum().backward()
    yield seen.batch_shape, seen.event_shape, seen.sample([3]).shape, base.entropy(), log_prob, loc.grad
