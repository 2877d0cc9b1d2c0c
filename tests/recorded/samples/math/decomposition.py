import numpy as np

from recorded.harness import fixed, rand
from recorded.samples._operators import P, function_sample

TALL, WIDE = fixed(rand(3, 2)), fixed(rand(2, 3))
SQUARE = fixed(rand(2, 2, 2) + 2 * np.eye(2, dtype="float32"))


def gram(x):
    return P.matmul(x, x, True)


SAMPLES = {
    "svd": function_sample(lambda x: P.linalg.svd(x), TALL, declared=False),
    "qr": function_sample(lambda x: P.linalg.qr(x), TALL),
    "eigh": function_sample(lambda x: [P.abs(each) for each in P.linalg.eigh(gram(x))], TALL),
    "eigvalsh": function_sample(lambda x: P.linalg.eigvalsh(gram(x), "U"), SQUARE, grad=False, smooth=True),
    "eig": function_sample(lambda x: [P.abs(each) for each in P.linalg.eig(x)], SQUARE, grad=False, declared=False),
    "eigvals": function_sample(lambda x: P.abs(P.linalg.eigvals(x)), SQUARE, grad=False, declared=False),
    "lu": function_sample(lambda x: P.linalg.lu_unpack(*P.linalg.lu(x))[1:], SQUARE),
    "matrix_rank": function_sample(lambda x: P.linalg.matrix_rank(x, 1.9), SQUARE, grad=False, declared=False),
    "lstsq": function_sample(
        lambda x, y: P.linalg.lstsq(x, y)[0], TALL, fixed(rand(3, 1)), grad=False, smooth=True, declared=False
    ),
    "slogdet": function_sample(lambda x: P.linalg.slogdet(x), SQUARE, declared=False),
    "multi_dot": function_sample(lambda x, y: P.linalg.multi_dot([x, y, x]), TALL, WIDE),
    "triangular_solve": function_sample(lambda x, y: P.linalg.triangular_solve(x, y), SQUARE, WIDE),
    "cholesky_solve": function_sample(lambda x, y: P.linalg.cholesky_solve(x, P.tril(y)), WIDE, fixed(SQUARE.array[0])),
}
