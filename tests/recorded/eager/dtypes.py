"""Type promotion, complex numbers, and Python numbers beside float64, in Paddle 2."""

import importlib
import operator

import numpy as np

from recorded.eager import Scenarios
from recorded.harness import fluid, rand

P = importlib.import_module(fluid.__name__.rpartition(".")[0])
SCENARIOS = Scenarios()
TWO = ("2.4",)
INEXACT = ("float32", "float64", "complex64", "complex128")
OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def values(dtype, salt=0):
    parts = rand(2, 2, low=0.5, high=2, salt=salt) + 1j * rand(2, 2, salt=salt)
    return (parts if "complex" in dtype else parts.real * (3 if "int" in dtype else 1)).astype(dtype)


def leaf(dtype, salt=0):
    return P.to_tensor(values(dtype, salt), stop_gradient="int" in dtype)


def typed(tensor):
    return [tensor.numpy().dtype.name, tensor]


@SCENARIOS.add(*OPERATORS, releases=TWO)
def promotion(name):
    pairs = [(x, y) for x in INEXACT for y in INEXACT]
    pairs += [("int32", "int64"), ("int64", "int64"), ("float32", "int64")]
    pairs += [("int64", "float64")] * (name != "div")  # Paddle cuts the divisor to an integer, and oarlock does not
    for x, y in pairs:
        yield typed(OPERATORS[name](leaf(x), leaf(y, 1)))


@SCENARIOS.add(*OPERATORS, releases=TWO)
def python_numbers(name):
    for dtype in INEXACT:
        for number in 2, 0.5, 1 - 2j:
            yield typed(OPERATORS[name](leaf(dtype), number))


COMPLEX_FUNCTIONS = {
    "add": lambda z, w, x: z + w[0],
    "subtract": lambda z, w, x: z - w,
    "multiply": lambda z, w, x: z * w,
    "divide": lambda z, w, x: z / w,
    "by_real": lambda z, w, x: P.multiply(x, z),
    "scale": lambda z, w, x: z * 0.5,
    "matmul": lambda z, w, x: P.matmul(z, w, transpose_y=True),
    "linear": lambda z, w, x: P.matmul(z, w) + w[0],
    "real": lambda z, w, x: P.real(z),
    "imag": lambda z, w, x: z.imag(),
    "conj": lambda z, w, x: z.conj(),
    "abs": lambda z, w, x: z.abs(),
    "angle": lambda z, w, x: P.angle(z),
    "complex": lambda z, w, x: P.complex(x, x[0]),
    "as_complex": lambda z, w, x: P.as_complex(x),
    "as_real": lambda z, w, x: P.as_real(z),
    "sum": lambda z, w, x: P.sum(z, 0),
    "rearranged": lambda z, w, x: P.concat([z.transpose([1, 0]), w]).reshape([2, 4])[:, 1:],
    "widened": lambda z, w, x: z.astype("complex128"),
    "from_real": lambda z, w, x: x.astype("complex64"),
    "to_real": lambda z, w, x: z.astype("float32"),
}


def real_loss(out):
    """A real number in which each part of each element counts differently."""
    parts = [P.real(out), P.imag(out)] if P.is_complex(out) else [out]
    weights = [P.to_tensor(rand(*out.shape, salt=at), parts[0].dtype) for at in range(2)]
    return P.add_n([(part * weight).sum() for part, weight in zip(parts, weights)])


@SCENARIOS.add(*COMPLEX_FUNCTIONS, releases=TWO)
def complex_function(name):
    inputs = leaf("complex64"), leaf("complex64", 1), leaf("float32")
    out = COMPLEX_FUNCTIONS[name](*inputs)
    real_loss(out).backward()
    yield typed(out)
    yield [None if each.grad is None else typed(each.grad) for each in inputs]


@SCENARIOS.add(releases=TWO)
def complex_tensors():
    for made in P.to_tensor(1j), P.to_tensor([1, 2j]), P.to_tensor([2j], "complex128"), P.zeros([2], "complex64"):
        yield typed(made), P.is_complex(made), P.is_integer(made), P.is_floating_point(made)


@SCENARIOS.add(releases=TWO)
def float64_digits():
    """As text, because recorded numbers are rounded."""
    x = P.to_tensor(np.array([1.0, -3.0]))
    results = [x * 0.1, x / 0.3, P.scale(x, 0.1), P.clip(x, -0.1, 0.3), P.full_like(x, 0.1)]
    for result in [*results, P.full([1], 0.1, "float64"), P.nn.functional.pad(x, [1, 1], value=0.1)]:
        yield [f"{value:.14g}" for value in result.numpy()]
