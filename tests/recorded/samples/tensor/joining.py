from recorded.harness import Sample, fixed, rand
from recorded.samples._operators import L, P, function_sample, sizes

A = rand(2, 3)
X = rand(2, 3, 4)


SAMPLES = {
    "meshgrid": Sample(lambda x, y: L.meshgrid([x, y]), fixed(rand(2)), fixed(rand(3))),
    "flip and unbind": function_sample(lambda x: [P.flip(x, [0, 1]), *P.unbind(x, 1)], fixed(A)),
    "concat": Sample(
        lambda x, y: [L.concat([x, y, x], 1), L.concat([x, x]), L.concat([y], -1)], rand(2, 3), rand(2, 1)
    ),
    "concat with a constant": Sample(lambda x: L.concat([L.ones([2, 2], x.dtype), x], 1), fixed(rand(2, 3))),
    "concat along a tensor": Sample(lambda x, axis: L.concat([x, x], axis), rand(2, 3), sizes(1)),
    "split": Sample(lambda x: [*L.split(x, 2), *L.split(x, [1, -1], 1)], X),
    "split with a part unused": Sample(lambda x: L.split(x, 3, 1)[1], X),
    "split by tensors": Sample(lambda x, n: L.split(x, [n, 3], 2), X, sizes(1)),
    "stack": Sample(lambda x, y: [L.stack([x, y]), L.stack([x, y, x], -1)], rand(2, 3), rand(2, 3, salt=1)),
    "unstack": Sample(lambda x: L.unstack(x, 1), X),
}
