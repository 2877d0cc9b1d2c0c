from recorded.harness import fixed, ints, rand
from recorded.samples._operators import P, fed_operator, function_sample

A = fixed(rand(2, 4))

SAMPLES = {
    "put_along_axis twice in one place": function_sample(
        lambda x, i, v: P.put_along_axis(x, i, v, 1),
        A,
        fixed(ints([1, 1], [0, 3])),
        fixed(rand(2, 2)),
        grad=False,
        smooth=True,
    ),
    "index_put": function_sample(
        lambda x, i, v: P.index_put(x, [i, i], v, True), A, fixed(ints(1, 0, 1)), fixed(rand(3)), release="2.6"
    ),
    "fill_diagonal": function_sample(
        fed_operator("fill_diagonal", "X", value=2.0, offset=0, wrap=True), fixed(rand(4, 2)), grad=False, smooth=True
    ),
    "fill_diagonal_tensor": function_sample(
        fed_operator("fill_diagonal_tensor", "X Y", offset=1, dim1=0, dim2=1),
        A,
        fixed(rand(1, 2)),
        grad=False,
        smooth=True,
    ),
}
