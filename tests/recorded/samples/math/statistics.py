import numpy as np

from recorded.harness import fixed, floats, ints, rand
from recorded.samples._operators import P, function_sample

A = fixed(rand(2, 4))

SAMPLES = {
    "bincount": function_sample(
        lambda x, w: [P.bincount(x), P.bincount(x, w, 5)],
        fixed(ints(1, 3, 1)),
        fixed(rand(3)),
        grad=False,
        declared=False,
    ),
    "histogram": function_sample(lambda x: [P.histogram(x, 3), P.histogram(x, 2, 0, 1)], A, grad=False),
    "mode": function_sample(
        lambda x: P.mode(x), fixed(floats([2, 1, 2, 1], [3, 5, 5, 4])), smooth=False, declared=False
    ),
    "nanmedian": function_sample(
        lambda x: P.nanmedian(x, 1), fixed(floats([1, np.nan, 2], [4, 3, 8])), grad=False, declared=False
    ),
    "nanmedian's gradient": function_sample(lambda x: P.nanmedian(x, 1), A, grad=False, smooth=True, declared=False),
    "logcumsumexp": function_sample(lambda x: P.logcumsumexp(x, 1), A),
    "renorm": function_sample(lambda x: P.renorm(x, 2, 1, 0.7), A, grad=False, smooth=True),
    "unique_consecutive": function_sample(
        lambda x: P.unique_consecutive(x, True, True), fixed(ints(1, 1, 3, 1)), grad=False, declared=False
    ),
    "running extremes": function_sample(lambda x: [*P.cummax(x, 1), *P.cummin(x, 0)], A, release="2.6"),
}
