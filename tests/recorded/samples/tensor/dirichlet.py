"""The shares are random, but their sum is not. tests/paddle_api/test_distribution.py checks their moments."""

from recorded.harness import constant, positive
from recorded.samples._operators import P, bare, function_sample


def total(concentration):
    return P.sum(bare("dirichlet", {"Alpha": concentration}, {"Out": "float32"})[0], -1).round()


SAMPLES = {"total": function_sample(total, constant(positive(2, 3)), grad=False)}
