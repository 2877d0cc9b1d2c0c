import numpy as np

from recorded.harness import Sample, floats, ids, ints, rand
from recorded.samples._operators import L, P, function_sample, functions

NEAR = floats(1, np.nan, 100), floats(1.05, np.nan, 101)
A = rand(2, 3)
B = rand(2, 3, salt=1)
ODD = floats([1, np.nan], [np.inf, 0])


def verdicts(x, y):
    return [
        L.allclose(x, y, rtol, atol, nan)
        for rtol, atol, nan in [(0.02, 0.04, True), (0.02, 0.0, True), (1.0, 1.0, False)]
    ]


SAMPLES = {
    "allclose": Sample(verdicts, *NEAR, grad=False),
    "elementwise_equal": Sample(lambda *xs: L.elementwise_equal(*xs), ids(2, 3, below=2), ids(2, 3, below=3)),
    "tests of each element": function_sample(functions("isnan", "isinf", "isfinite"), ODD),
    "bits": function_sample(functions("bitwise_and", "bitwise_or", "bitwise_xor"), ints(5, -3), ints(6, 9)),
    "bitwise_not": function_sample(P.bitwise_not, ints(5, -3)),
    "isclose": function_sample(
        lambda x, y: P.isclose(x, y, 0.5, 0.2, True), ODD, floats([1.5, np.nan], [3, 0.5]), declared=False
    ),
    "equal_all": function_sample(lambda x, y: [P.equal_all(x, x), P.equal_all(x, y)], A, B),
    "allclose 2.4": function_sample(lambda x, y: [P.allclose(x, y), P.allclose(x, y, 0.1, 2.0)], A, B),
}
