from recorded.harness import Sample, floats, positive, rand
from recorded.samples._operators import L, P, function_sample, functions

A = rand(2, 3)


SAMPLES = {
    "log1p": Sample(lambda x: L.log1p(x), positive(2, 3)),
    "functions of small numbers": function_sample(
        functions("tan", "sinh", "cosh", "asinh", "atanh", "expm1", "erfinv", "trunc"), A
    ),
    "functions of large numbers": function_sample(
        functions("acosh", "log2", "log10", "log1p", "lgamma", "digamma"), positive(2, 3) + 1
    ),
    "logit": function_sample(lambda x: P.logit(x, 0.3), floats([0.1, 0.4, 0.6, 0.9])),
}
