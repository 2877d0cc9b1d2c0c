from recorded.harness import (
    Feed,
    Sample,
    fixed,
    ints,
    rand,
)
from recorded.samples._operators import (
    L,
    P,
    bare,
    fed_operator,
    function_sample,
    sample_of_2_4,
    sizes,
)

A = fixed(rand(2, 3))
BATCH_A = rand(2, 3)
X = rand(2, 3, 4)


def flattened(start, stop, x):
    return sample_of_2_4(
        fed_operator("flatten_contiguous_range", "X", "Out XShape", start_axis=start, stop_axis=stop), x
    )


def early_types(x):
    """Operators as releases before 1.0 wrote them, with no XShape."""
    steps = {"reshape": {"shape": [0, 4, 3]}, "transpose": {"axis": [0, 2, 1]}, "unsqueeze": {"axes": [1]}}
    for op_type, attrs in {**steps, "squeeze": {"axes": [1]}, "flatten": {"axis": 2}}.items():
        x, before = x.block.create_var(name=op_type, dtype=x.dtype), x
        x.block.append_op(type=op_type, inputs={"X": before}, outputs={"Out": x}, attrs=attrs)
    return x


SAMPLES = {
    # The names differ: Paddle reshapes the result even if it has not flattened the input.
    "roll": Sample(lambda x: L.scale(L.roll(x, [1, -1], [0, 1])), A),
    "roll flat": Sample(lambda x: L.scale(L.roll(x, 2)), A),
    "flip": Sample(lambda x: L.flip(x, [0, -1]), fixed(rand(2, 2, 3))),
    "flip by axis": Sample(lambda x: bare("flip", {"X": x}, {"Out": x.dtype}, axis=[1]), A, release="2.4"),
    "t": Sample(lambda x: L.t(x), A),
    "roll 2.4": function_sample(lambda x: [P.roll(x, 1), P.roll(x, [1, -1], [0, 1])], fixed(BATCH_A)),
    "flatten_contiguous_range": flattened(1, -2, rand(2, 3, 2, 2)),
    "flatten_contiguous_range of all": flattened(0, -1, ints([1, 2], [3, 4])),
    "early operator types": Sample(early_types, fixed(X)),
    "reshape": Sample(lambda x: [L.reshape(x, [-1, 4]), L.reshape(x, [0, 2, -1], act="tanh"), L.reshape(x, (6, 4))], X),
    "reshape in place": Sample(lambda x: L.reshape(x * 2, [-1, 6], inplace=True), X),
    "reshape keeps LoD": Sample(lambda x: L.reshape(x, [0, 2, 2]), Feed(rand(3, 4), lengths=[[1, 2]])),
    "reshape to a tensor": Sample(L.reshape, X, sizes(4, 6)),
    "reshape to some tensors": Sample(lambda x, n: L.reshape(x, [n, -1, 2]), X, sizes(3)),
    "reshape to the actual shape": Sample(lambda x, shape: L.reshape(x, [-1, 3], shape), X, sizes(8, 3)),
    "squeeze": Sample(lambda x: [L.squeeze(x, [1]), L.squeeze(x, []), L.squeeze(x, [-1, 1])], rand(2, 1, 3, 1)),
    "unsqueeze": Sample(lambda x: [L.unsqueeze(x, 0), L.unsqueeze(x, [1, 3]), L.unsqueeze(x, [-1, 0])], rand(2, 3)),
    "unsqueeze at a tensor": Sample(L.unsqueeze, rand(2, 3), sizes(1)),
    "flatten": Sample(lambda x: [L.flatten(x), L.flatten(x, 0), L.flatten(x, 2)], fixed(X)),
    "transpose": Sample(lambda x: L.transpose(x, [1, 2, 0]), X),
    "reverse": Sample(lambda x: [L.reverse(x, 1), L.reverse(x, [0, 2])], X),
    "shape": Sample(lambda x: [L.shape(x), L.size(x)], X),
}
