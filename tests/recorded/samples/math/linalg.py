import numpy as np

from recorded.harness import Sample, fixed, rand
from recorded.samples._operators import L, P, function_sample

A = fixed(rand(2, 3))
B = fixed(rand(2, 3, salt=1))
SQUARE = fixed(rand(2, 2, 2) + 2 * np.eye(2, dtype="float32"))


SAMPLES = {
    "dot": Sample(L.dot, fixed(rand(4)), fixed(rand(4, salt=1))),
    "dot of rows": Sample(L.dot, A, B),
    "cross": Sample(L.cross, A, B),
    "cross along an axis": Sample(lambda x, y: L.cross(x, y, 1), fixed(rand(3, 3)), fixed(rand(3, 3, salt=1))),
    "dist": Sample(L.dist, A, fixed(rand(3))),
    "dist by the largest": Sample(lambda x, y: L.dist(x, y, float("inf")), A, B),
    "dist by count": Sample(lambda x, y: L.dist(x, y, 0), A, B, grad=False),
    "kron": Sample(L.kron, fixed(rand(2, 1, 2)), A),
    "square matrices": function_sample(
        lambda x: [P.inverse(x), P.linalg.det(x), P.linalg.matrix_power(x, -2)], SQUARE, declared=False
    ),
    "cholesky": function_sample(lambda x: P.linalg.cholesky(P.matmul(x, x, True), True), SQUARE),
    "solve": function_sample(lambda x, y: P.linalg.solve(x, y), SQUARE, fixed(rand(2, 2, 1))),
}
