from recorded.harness import Feed, Sample, constant, fixed, floats, fluid, ids, ints, ragged, rand
from recorded.samples._operators import L

LENGTHS, GAPPY, NESTED = [3, 1, 2], [0, 4, 0, 2, 0], ([2, 1], [3, 1, 2])
X, WORDS = rand(6, 2), ids(6, 1, below=5)
FILLER = Feed(floats(7), fixed=True, constant=True)


def guide(rows, *lengths):
    """An input that is there for its LoD."""
    return Feed(rand(rows, 1), constant=True, lengths=list(lengths))


def offsets(*values):
    return fixed(ints(*values, dtype="int32"))


def bare(op_type, inputs, **attrs):
    """For what no layer offers."""
    x = inputs["X"]
    out = x.block.create_var(name=fluid.unique_name.generate(op_type), dtype=x.dtype)
    x.block.append_op(type=op_type, inputs=inputs, outputs={"Out": out}, attrs=attrs)
    return out


def learned_padding(start, length, lengths):
    def build(x, padding, weight):
        inputs = {"X": x, "PaddingData": padding, "Filter": weight}
        return bare("sequence_conv", inputs, contextStart=start, contextLength=length, paddingTrainable=True)

    rows = max(-start, 0) + max(start + length - 1, 0)
    return Sample(build, ragged(X, lengths), fixed(rand(rows, 2, salt=1)), fixed(rand(2 * length, 3)))


SAMPLES = {
    "lod_reset to offsets": Sample(lambda x: L.lod_reset(x, target_lod=[0, 4, 4, 6]), ragged(X, *NESTED)),
    "lod_reset to a LoD": Sample(L.lod_reset, X, guide(6, *NESTED)),
    "lod_reset to a tensor": Sample(L.lod_reset, ragged(X, LENGTHS), offsets(0, 2, 6)),
    "lod_append": Sample(lambda x: L.lod_append(x, [0, 1, 1, 3, 4, 5, 6]), ragged(X, LENGTHS)),
    "lod_append a tensor": Sample(L.lod_append, ragged(X, *NESTED), offsets(0, 1, 2, 3, 4, 5, 6)),
    "lod_append to no LoD": Sample(lambda x: L.lod_append(x, [0, 2, 6]), X),
    "lod_append a LoD": Sample(L.lod_append, ragged(X, LENGTHS), guide(6, [5, 1])),
    "reshape": Sample(lambda x: [L.sequence_reshape(x, 4), L.sequence_reshape(x, 1)], ragged(X, GAPPY)),
    "expand rows": Sample(L.sequence_expand, rand(5, 2, 2), guide(6, GAPPY)),
    "expand sequences": Sample(L.sequence_expand, ragged(X, LENGTHS), guide(5, [2, 0, 3])),
    "expand empty sequences": Sample(L.sequence_expand, ragged(X, GAPPY), guide(7, [2, 1, 0, 3, 1])),
    "expand by an outer level": Sample(lambda x, y: L.sequence_expand(x, y, 0), ragged(X, [4, 2]), guide(6, *NESTED)),
    "expand by an inner level": Sample(lambda x, y: L.sequence_expand(x, y, 1), ids(3, 1, below=9), guide(6, *NESTED)),
    "expand by a third level": Sample(L.sequence_expand, rand(3, 2), guide(6, [1, 1], *NESTED)),
    "expand_as": Sample(L.sequence_expand_as, rand(5, 2), guide(6, GAPPY)),
    "expand_as from sequences": Sample(L.sequence_expand_as, ragged(rand(3, 2), [1, 2]), guide(6, LENGTHS)),
    "concat": Sample(lambda x, y: L.sequence_concat([x, y, x]), ragged(X, LENGTHS), ragged(rand(4, 2), [1, 2, 1])),
    "concat empty sequences": Sample(
        lambda x, y: L.sequence_concat([x, y]), ragged(X, GAPPY), ragged(rand(4, 2), [1, 0, 0, 2, 1])
    ),
    "slice": Sample(L.sequence_slice, ragged(rand(6, 2, 2), LENGTHS), ints([1], [0], [1]), ints([2], [1], [1])),
    "slice nothing": Sample(L.sequence_slice, ragged(X, LENGTHS), ints([1], [0], [0]), ints([1], [0], [2])),
    "reverse": Sample(L.sequence_reverse, ragged(X, GAPPY)),
    "erase": Sample(
        lambda x: bare("sequence_erase", {"X": x}, tokens=[2, 7]), ragged(ints([1], [2], [3], [7], [2], [5]), *NESTED)
    ),
    "mask": Sample(
        lambda x: [L.sequence_mask(x), L.sequence_mask(x, 2, "float32"), L.sequence_mask(x, 5, "bool", "mask")],
        ints([3, 0], [1, 4]),
    ),
    "mask up to a tensor": Sample(
        lambda x, n: L.sequence_mask(x, n, "float64"), ints(3, 0, 1, dtype="int32"), offsets(4)
    ),
    "mask of floats": Sample(L.sequence_mask, constant(floats(1.5, 3, 0))),
    # With no maxlen, Paddle declares one step.
    "pad": Sample(L.sequence_pad, ragged(X, GAPPY), FILLER, declared=False),
    "pad to a length": Sample(lambda x, filler: L.sequence_pad(x, filler, 5), ragged(X, GAPPY), FILLER),
    "pad with a row": Sample(L.sequence_pad, ragged(X, LENGTHS), Feed(floats(7, 8), True, True), declared=False),
    "pad ids": Sample(L.sequence_pad, ragged(WORDS, LENGTHS), fixed(ints(-1)), declared=False),
    "unpad": Sample(L.sequence_unpad, rand(3, 4, 2), ints(2, 0, 4)),
    "unpad numbers": Sample(L.sequence_unpad, rand(2, 3), ints(3, 1)),
    "softmax": Sample(L.sequence_softmax, ragged(rand(6, 1) * 5, LENGTHS)),
    "softmax nested": Sample(L.sequence_softmax, ragged(rand(6), *NESTED)),
    "softmax empty sequences": Sample(L.sequence_softmax, ragged(rand(6, 1), GAPPY)),
    "scatter into the first rows": Sample(
        L.sequence_scatter, rand(7, 5), ragged(WORDS, GAPPY), ragged(rand(6, 1), GAPPY)
    ),
    "scatter": Sample(L.sequence_scatter, rand(5, 5), ragged(WORDS, GAPPY), ragged(rand(6, 1), GAPPY)),
    "enumerate": Sample(lambda x: [L.sequence_enumerate(x, 2), L.sequence_enumerate(x, 5, -1)], ragged(WORDS, GAPPY)),
    "conv": Sample(lambda x: L.sequence_conv(x, 3, act="tanh"), ragged(X, GAPPY)),
    "conv of other sizes": Sample(
        lambda x: [L.sequence_conv(x, 2, size, padding=False, bias_attr=False) for size in (1, 4, 9)],
        ragged(X, LENGTHS),
    ),
    "conv off centre": Sample(
        lambda x: [L.sequence_conv(x, 2, 2, padding_start=start) for start in (-1, 0, 2)], ragged(X, [3, 3])
    ),
    "conv beyond a whole sequence": Sample(
        lambda x: L.sequence_conv(x, 2, 2, padding_start=2), ragged(X, [5, 1]), grad=False, smooth=True
    ),
    "conv and pool": Sample(
        lambda x: fluid.nets.sequence_conv_pool(x, 3, 2, pool_type="sqrt"), ragged(X, LENGTHS), smooth=False
    ),
    "conv with learned padding": learned_padding(-2, 5, LENGTHS),
    "conv with learned padding ahead": learned_padding(1, 2, [0, 4, 2]),
    "conv with learned padding behind": learned_padding(-3, 4, LENGTHS),
    "row_conv": Sample(
        lambda x: [L.row_conv(x, 2, act="tanh"), L.row_conv(x, 0), L.row_conv(x, 7)], ragged(X, LENGTHS)
    ),
    "row_conv padded": Sample(lambda x: L.row_conv(x, 2), rand(2, 4, 3)),
    "im2sequence": Sample(
        lambda x: [L.im2sequence(x), L.im2sequence(x, [3, 1]), L.im2sequence(x, 2, [2, 1], [1, 0, 0, 2])],
        rand(2, 2, 3, 3),
    ),
    "im2sequence of real sizes": Sample(
        lambda x, sizes: L.im2sequence(x, 2, 1, [1, 0], sizes, [2, 1]),
        rand(2, 1, 3, 4),
        constant(floats([3, 4], [6, 2])),
        grad=False,
        smooth=True,
    ),
    "position encoding": Sample(lambda x: L.add_position_encoding(x, 0.5, 2.0), rand(2, 3, 6)),
    "position encoding of sequences": Sample(
        lambda x: L.add_position_encoding(x, 1.0, 50.0), ragged(rand(5, 2), [3, 2])
    ),
}
