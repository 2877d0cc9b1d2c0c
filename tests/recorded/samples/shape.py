from recorded.harness import Feed, Sample, fixed, fluid, ints, rand

L = fluid.layers
X, IMAGE = rand(2, 3, 4), rand(1, 2, 3, 3)


def sizes(*values):
    return fixed(ints(*values, dtype="int32"))


def early_types(x):
    """Operators as releases before 1.0 wrote them, with no XShape."""
    steps = {"reshape": {"shape": [0, 4, 3]}, "transpose": {"axis": [0, 2, 1]}, "unsqueeze": {"axes": [1]}}
    for op_type, attrs in {**steps, "squeeze": {"axes": [1]}, "flatten": {"axis": 2}}.items():
        x, before = x.block.create_var(name=op_type, dtype=x.dtype), x
        x.block.append_op(type=op_type, inputs={"X": before}, outputs={"Out": x}, attrs=attrs)
    return x


SAMPLES = {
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
    "expand": Sample(lambda x: L.expand(x, [2, 1, 3]), rand(2, 3, 1)),
    "expand by tensors": Sample(
        lambda x, n, all: [L.expand(x, [n, 2]), L.expand(x, all)], rand(2, 2), sizes(3), sizes(1, 2)
    ),
    "expand_as": Sample(L.expand_as, fixed(rand(1, 3, 2)), Feed(X, fixed=True, constant=True), declared=False),
    "slice": Sample(lambda x: [L.slice(x, [1, 2], [1, -3], [9, -1]), L.slice(x, [0], [-9], [1])], X),
    "slice by tensors": Sample(
        lambda x, at, ends: [L.slice(x, [1, 2], [at, 0], [3, 2]), L.slice(x, [1, 2], [0, 1], ends)],
        X,
        sizes(1),
        sizes(2, 3),
    ),
    "strided_slice": Sample(
        lambda x: [L.strided_slice(x, [1, 2], [0, 1], [3, 9], [2, 2]), L.strided_slice(x, [2], [3], [0], [-2])], X
    ),
    "strided_slice by a tensor": Sample(lambda x, step: L.strided_slice(x, [2], [0], [4], [step]), X, sizes(3)),
    "indexing": Sample(lambda x: [x[0], x[:, 1], x[:, -1, 1:3], x[1, 2, 3], x[:, :, 1::2], x[:, ::-1], x[:, :-1]], X),
    "indexing by a tensor": Sample(lambda x, at: [x[at], x[:, at:3]], X, sizes(1)),
    "pad": Sample(lambda x: L.pad(x, [0, 1, 2, 0], 0.5), rand(2, 3)),
    **{
        f"pad2d {mode}": Sample(lambda x, m=mode: L.pad2d(x, [1, 0, 2, 1], m, 0.5), IMAGE)
        for mode in ("constant", "reflect", "edge")
    },
    "pad2d NHWC by a tensor": Sample(
        lambda x, pads: L.pad2d(x, pads, "reflect", data_format="NHWC"),
        IMAGE,
        sizes(0, 1, 1, 2),
        grad=False,
        smooth=True,
        declared=False,
    ),
    "gather": Sample(L.gather, rand(4, 2), ints(3, 0, 1)),
    "gather repeats": Sample(L.gather, rand(4, 2), ints([3], [0], [3]), grad=False, smooth=True),
    "gather repeats, adding": Sample(
        lambda x, at: L.gather(x, at, overwrite=False), rand(4, 2), ints(3, 0, 3, dtype="int32")
    ),
    "gather_nd": Sample(
        lambda x, a, b: [L.gather_nd(x, a), L.gather_nd(x, b)], X, ints([1, 2], [0, 1], [1, 2]), ints([[0, 1, 3]])
    ),
    "scatter": Sample(L.scatter, Feed(rand(4, 2), constant=True), ints(2, 0), rand(2, 2)),
    "scatter repeats": Sample(
        lambda *given: [L.scatter(*given), L.scatter(*given, overwrite=False)],
        rand(4, 2),
        ints(2, 0, 2),
        rand(3, 2),
        grad=False,
    ),
    "where": Sample(L.where, X > 0.5),
    "shape": Sample(lambda x: [L.shape(x), L.size(x)], X),
}
