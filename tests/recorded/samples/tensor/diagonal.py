from recorded.harness import Sample, fixed, ints, rand
from recorded.samples._operators import L, P, function_sample

A = fixed(rand(2, 3))
BATCH_A = rand(2, 3)


SAMPLES = {
    "trace": Sample(L.trace, A),
    "trace of a batch": Sample(lambda x: L.trace(x, -1, 1, 2), fixed(rand(2, 3, 4))),
    "diag_embed": Sample(lambda x: L.diag_embed(x, 1, 2, 0), A, grad=False, smooth=True),
    "diag": Sample(L.diag, fixed(rand(3)), grad=False),
    "diag of an array": Sample(lambda: L.diag(ints(3, 4, dtype="int32"))),
    "triangles": Sample(lambda x: [L.tril(x, -1), L.triu(x, 1)], rand(2, 3, 3)),
    "diagonal": function_sample(lambda x: P.diagonal(x, -1, 2, 0), fixed(rand(2, 2, 3))),
    "diag_v2": function_sample(
        lambda x, y: [P.diag(x, 1), P.diag(y, -1, 7)], fixed(BATCH_A), fixed(rand(2)), grad=False, smooth=True
    ),
    "tril_triu": function_sample(lambda x: [P.tril(x, 1), P.triu(x, -1)], rand(2, 3, 3)),
    "trace 2.4": function_sample(lambda x: P.trace(x, 1, 0, 2), fixed(rand(2, 2, 3))),
}
