import numpy as np

from recorded.harness import (
    Feed,
    Sample,
    constant,
    fixed,
    floats,
    ints,
    positive,
    ragged,
    rand,
)
from recorded.samples._operators import (
    L,
    P,
    bare,
    fed_operator,
    function_sample,
    functions,
    sample_of_2_4,
)

A, B = ints(7, -7, 7, -7, 0, 6), ints(2, 2, -2, -2, 3, 3)
TIED = floats([1, 2, 3, 0]), floats([1, 3, 2, 0])
TRUTHS = np.array([True, True, False, False]), np.array([True, False, True, False])
FIXED_A = fixed(rand(2, 3))
FIXED_B = fixed(rand(2, 3, salt=1))
BATCH_A = rand(2, 3)
BATCH_B = rand(2, 3, salt=1)


def bound(value):
    return Feed(floats(value), fixed=True, constant=True)


SAMPLES = {}

for name in ("add", "sub", "mul", "div", "max", "min", "pow"):
    layer, x = getattr(L, f"elementwise_{name}"), positive(2, 3, 4)
    SAMPLES[name] = Sample(layer, x, positive(2, 3, 4, salt=1))
    SAMPLES[f"{name} at the end"] = Sample(layer, x, fixed(positive(4)))
    SAMPLES[f"{name} at an axis"] = Sample(lambda x, y, f=layer: f(x, y, axis=1), x, fixed(positive(3)))
    SAMPLES[f"{name} by one number"] = Sample(layer, x, fixed(floats(1.25)))
for name in ("add", "sub", "mul", "div"):
    layer = getattr(L, f"elementwise_{name}")
    SAMPLES[f"{name} both ways"] = Sample(layer, positive(2, 1, 4), positive(2, 3, 1))
    SAMPLES[f"{name} smaller first"] = Sample(
        lambda x, y, f=layer: f(x, y, axis=1), fixed(positive(3)), positive(2, 3, 4)
    )
    SAMPLES[f"{name} for each row"] = Sample(lambda x, y, f=layer: f(x, y, axis=0), rand(2, 3, 4), positive(2, 1))
for name in ("add", "sub", "mul", "div", "max", "min", "mod", "floordiv"):
    SAMPLES[f"{name} of integers"] = Sample(getattr(L, f"elementwise_{name}"), A, B)
for name in ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"):
    SAMPLES[name] = Sample(getattr(L, name), *TIED)
    SAMPLES[f"{name} with one number"] = Sample(getattr(L, name), A, fixed(ints(6)))
for name in ("logical_and", "logical_or", "logical_xor"):
    SAMPLES[name] = Sample(getattr(L, name), *TRUTHS)


def checks(x):
    return [L.cast(flag, "int32") for flag in (L.has_inf(x), L.has_nan(x), L.isfinite(x))]


SAMPLES.update(
    {
        "add with act and LoD": Sample(
            lambda x, y: L.elementwise_add(x, y, act="tanh"), Feed(rand(3, 2), lengths=[[1, 2]]), fixed(rand(2))
        ),
        "max at ties": Sample(L.elementwise_max, *TIED, smooth=False),
        "min at ties": Sample(L.elementwise_min, *TIED, smooth=False),
        "mod of floats": Sample(L.elementwise_mod, floats(5.5, -5.5, 5.5), floats(2, 2, -2), grad=False),
        "pow of integers": Sample(L.elementwise_pow, ints(2, 3, -2), ints(3, 2, 3)),
        "nearly equal": Sample(L.equal, floats(0, 0, 1), floats(1e-9, 1e-7, 1)),
        "logical_not": Sample(L.logical_not, TRUTHS[0]),
        "finite": Sample(checks, floats(1, 2), grad=False),
        "infinite": Sample(checks, floats(1, np.inf), grad=False),
        "not a number": Sample(checks, floats(np.nan, 2), grad=False),
        "scale": Sample(lambda x: [L.scale(x, 2.5, 0.5), L.scale(x, 2.5, 0.5, False, act="tanh")], rand(2, 3)),
        "scale by a tensor": Sample(L.scale, rand(2, 3), constant(floats(3))),
        "scale of integers": Sample(lambda x: L.scale(x, 2.5, 1.5), A),
        "sum": Sample(lambda x, y: [L.sum([x, y, x]), L.sums([y])], rand(2, 3), positive(2, 3)),
        "clip": Sample(lambda x: L.clip(x, -0.5, 0.5), rand(3, 4)),
        "clip at bounds": Sample(lambda x: L.clip(x, 1.0, 2.0, name="clipped"), TIED[0], smooth=False),
        "clip_by_norm": Sample(lambda x: [L.clip_by_norm(x, 0.5), L.clip_by_norm(x, 9.0)], rand(2, 3), grad=False),
        "cast": Sample(
            lambda x: [L.cast(x, to) for to in ("float64", "int32", "bool", np.int64)], floats(-1.7, 0, 2.6), grad=False
        ),
        "cast gradient": Sample(lambda x: L.cast(L.cast(x, "float64"), "float32"), rand(3), smooth=False),
        "assign": Sample(L.assign, rand(2, 3)),
        "increment": Sample(
            lambda x, n: [L.increment(x, 1.5, False), L.increment(n, 2)], fixed(floats(1)), fixed(ints(4)), grad=False
        ),
        "arithmetic": Sample(
            lambda x, y: [x + y, x - y, x * y, x / y, x**y, -x], positive(2, 3), positive(2, 3, salt=1)
        ),
        "arithmetic with numbers": Sample(
            lambda x: [x + 1, 2 + x, x - 3, 4 - x, x * 5, 6.5 * x, x / 7, 8 / x, x**2, 2**x], positive(2, 3)
        ),
        "arithmetic with a known shape": Sample(lambda x: [3 / x, 1.5**x], fixed(positive(2, 3))),
        "arithmetic lines up batches": Sample(lambda x, y: x * y, rand(2, 3, 4), rand(2, 3)),
        "arithmetic casts the right side": Sample(
            lambda x, n: [x * n, n + x], floats(1.5, 2.5), ints(2, 3), grad=False
        ),
        "arithmetic on integers": Sample(lambda a, b: [a / b, a // b, a % b, a + 1, a * 2, a / 2, a % 4], A, B),
        "comparisons": Sample(lambda x, y: [x == y, x != y, x < y, x <= y, x > 1, x >= 2], *TIED),
        "astype": Sample(lambda x: x.astype("int64"), floats(1.5, -2.5)),
        "clamp": Sample(lambda x: L.clamp(x, -0.3, 0.4), FIXED_A),
        "clamp from below": Sample(lambda x: L.clamp(x, -0.3), FIXED_A),
        "clamp by tensors": Sample(L.clamp, FIXED_A, bound(-0.3), bound(0.4)),
        "addcmul": Sample(lambda x, y, z: L.addcmul(x, y, z, 0.5), FIXED_A, FIXED_B, fixed(rand(3))),
        "minus": Sample(
            lambda x, y: bare("minus", {"X": x, "Y": y}, {"Out": x.dtype}), ragged(rand(2, 3), [2]), rand(2, 3, salt=1)
        ),
        "functions of pairs": function_sample(functions("atan2", "fmax", "fmin", "heaviside"), BATCH_A, BATCH_B),
        "lerp": function_sample(P.lerp, fixed(BATCH_A), fixed(rand(3)), Feed(floats(0.3), fixed=True, constant=True)),
        "share_data": sample_of_2_4(fed_operator("share_data", "X"), rand(2, 3), grad=False),
        "detach": sample_of_2_4(lambda x: x * x.detach(), rand(2, 3), smooth=False),
    }
)
