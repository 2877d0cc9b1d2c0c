from recorded.harness import fixed, ints, rand
from recorded.samples._operators import P, function_sample

A = rand(2, 3)

SAMPLES = {
    "top_k_v2": function_sample(lambda x: [*P.topk(x, 2), *P.topk(x, 1, 0, False)], fixed(A)),
    "kthvalue": function_sample(lambda x: [*P.kthvalue(x, 2), *P.kthvalue(x, 1, 0)], fixed(A), declared=False),
    "searchsorted": function_sample(
        lambda x, y: [P.searchsorted(x, y), P.searchsorted(x, y, True, True)], ints(1, 3, 5), ints([3, 6])
    ),
}
