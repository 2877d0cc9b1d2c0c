"""What Paddle cannot be asked about sequences: the cases in which it fails or misreads the LoD, and mistakes."""

import numpy as np
import pytest
import torch
from recorded.harness import Sample, constant, fixed, floats, ints, ragged, rand
from recorded.samples.sequence.rows import FILLER, GAPPY, LENGTHS, NESTED, X, bare, guide, offsets

from oarlock.errors import OarlockError
from oarlock.kernels.sequence.context import BLOCK_ROWS
from oarlock.paddle import fluid

L = fluid.layers

# Each is a function of one sequence at a time.
PER_SEQUENCE = {
    "concat": lambda x: L.sequence_concat([x, x * 2]),
    "conv": lambda x: L.sequence_conv(x, 3, 4),
    "enumerate": lambda x: L.sequence_enumerate(L.cast(x[:, :1] * 9, "int64"), 3),
    "erase": lambda x: bare("sequence_erase", {"X": L.cast(x[:, :1] * 2, "int64")}, tokens=[0]),
    "expand_as": lambda x: L.sequence_expand_as(L.sequence_pool(x, "sum"), x),
    "reshape": lambda x: L.sequence_reshape(x, 1),
    "reverse": L.sequence_reverse,
    "row_conv": lambda x: L.row_conv(x, 2),
    "softmax": lambda x: L.sequence_softmax(x[:, :1]),
}


def run(build, *feeds, sources=1):
    """The output as a tensor, and the gradients of its squares for the first feeds."""
    sample = Sample(build, *feeds)
    with sample.built() as (out, *_):
        inputs = [out.block.var(f"in{at}") for at in range(sources)]
        gradients = [] if out.stop_gradient else fluid.gradients(L.square(out), inputs)
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(fluid.default_startup_program())
        return exe.run(feed=sample.feed(), fetch_list=[out, *filter(None, gradients)], return_numpy=False)


@pytest.mark.parametrize("name", PER_SEQUENCE)
@pytest.mark.parametrize("lengths", [[GAPPY], [[2, 0, 3], GAPPY], [[1, 0], [2], [4, 2]]], ids=["empty", "two", "three"])
def test_empty_sequences_and_outer_levels_change_no_value(name, lengths, mode):
    plain, got = run(PER_SEQUENCE[name], ragged(X, [4, 2])), run(PER_SEQUENCE[name], ragged(X, *lengths))
    for expected, found in zip(plain, got, strict=True):
        np.testing.assert_allclose(found, expected, 1e-6, 1e-7)
    *outer, inner = got[0].recursive_sequence_lengths()
    assert outer == lengths[:-1]
    assert [[size for size, given in zip(inner, lengths[-1], strict=True) if given]] == plain[
        0
    ].recursive_sequence_lengths()


@pytest.mark.parametrize("name", PER_SEQUENCE)
def test_a_batch_of_empty_sequences(name, mode):
    results = run(PER_SEQUENCE[name], ragged(X[:0], [0, 0]))
    assert results[0].lod() == [[0, 0, 0]]
    assert all(result.shape()[0] == 0 for result in results)


@pytest.mark.parametrize("name", ["conv", "row_conv", "softmax"])
def test_a_nan_stays_in_its_sequence(name):
    spoilt = X.copy()
    spoilt[3] = np.nan
    for expected, found in zip(*(run(PER_SEQUENCE[name], ragged(each, LENGTHS)) for each in (X, spoilt))):
        np.testing.assert_allclose(np.delete(found, 3, 0), np.delete(expected, 3, 0), 1e-6)


def test_padding_only_empty_sequences_and_back():
    out, gradient = run(lambda x, filler: L.sequence_unpad(*L.sequence_pad(x, filler)), ragged(X[:0], [0, 0]), FILLER)
    assert (out.shape(), out.lod(), gradient.shape()) == ([0, 2], [[0, 0, 0]], [0, 2])


def test_a_window_wholly_behind_its_row():
    ones = fluid.initializer.Constant(1)
    out, _ = run(lambda x: L.sequence_conv(x, 1, 2, padding_start=-3, param_attr=ones), ragged(X, [5, 1]))
    sums = X.sum(1)
    np.testing.assert_allclose(np.ravel(out), [0, 0, sums[0], sums[0] + sums[1], sums[1] + sums[2], 0], 1e-5)


def test_sequence_conv_across_blocks_of_rows(mode):
    lengths = [BLOCK_ROWS - 1, 2, 0, BLOCK_ROWS - 1, 1, BLOCK_ROWS + 5]
    arrays = [each.astype("float64") for each in (rand(sum(lengths), 2), rand(3, 2), rand(8, 3))]
    x, padding, weight = leaves = [torch.tensor(each, requires_grad=True) for each in arrays]
    padded = [torch.cat([padding[:2], each, padding[2:]]) for each in x.split(lengths) if len(each)]
    out = torch.cat([each.unfold(0, 4, 1).mT.flatten(1) @ weight for each in padded])

    def build(*given):
        inputs = dict(zip(["X", "PaddingData", "Filter"], given))
        return bare("sequence_conv", inputs, contextStart=-2, contextLength=4, paddingTrainable=True)

    got = run(build, ragged(arrays[0], lengths), *map(fixed, arrays[1:]), sources=3)
    for found, expected in zip(got, [out.detach(), *torch.autograd.grad(out.square().sum(), leaves)], strict=True):
        np.testing.assert_allclose(found, expected.numpy(), 1e-9, 1e-9)


def test_softmax_of_a_long_sequence_of_large_scores():
    scores = rand(200_000, 1) + 500
    weights = np.exp(scores.astype("float64") - 500)
    np.testing.assert_allclose(run(L.sequence_softmax, ragged(scores, [len(scores)]))[0], weights / weights.sum(), 1e-6)


def test_sequence_conv_in_the_argument_order_of_1_5():
    x = fluid.data("x", [-1, 2], lod_level=1)
    L.sequence_conv(x, 3, 3, 1, None, False, "filter", "tanh")
    L.sequence_conv(x, 3, 3, 1, None, None, None, "relu")
    ops = [op.type for op in x.block.ops]
    assert ops == ["sequence_conv", "tanh", "sequence_conv", "elementwise_add", "relu"]
    assert x.block.has_var("filter")


def test_gru_unit_says_that_it_keeps_its_activations():
    with pytest.warns(UserWarning, match="tanh and sigmoid"):
        L.gru_unit(fluid.data("x", [-1, 6]), fluid.data("state", [-1, 2]), 6, activation="relu")


SEQUENCES = ragged(X, LENGTHS)
MISTAKES = {
    **{f"no LoD/{name}": (build, X) for name, build in PER_SEQUENCE.items()},
    "no LoD/expand": (L.sequence_expand, X, X),
    "1 rows, but its LoD ends at 6": (lambda x: L.sequence_reverse(L.reshape(x, [1, -1])), SEQUENCES),
    "6 rows in X, but Y has 3 sequences": (L.sequence_expand, X, SEQUENCES),
    "5 sequences in X, but Y has 3": (L.sequence_expand, ragged(X, GAPPY), SEQUENCES),
    "may have one level, but has 2/expand": (L.sequence_expand, ragged(X, *NESTED), SEQUENCES),
    "may have one level, but has 2/pad": (L.sequence_pad, ragged(X, *NESTED), FILLER),
    "ref_level is 1": (lambda x, y: L.sequence_expand(x, y, 1), rand(3, 2), SEQUENCES),
    "5 sequences in input 1": (lambda *both: L.sequence_concat(list(both)), SEQUENCES, ragged(X, GAPPY)),
    "sequence 1 has 1 rows": (L.sequence_slice, SEQUENCES, ints([0], [1], [0]), ints([1], [1], [1])),
    "Offset has 2 values": (L.sequence_slice, SEQUENCES, ints([0], [0]), ints([1], [1], [1])),
    "maxlen is 2, but the longest": (lambda x, filler: L.sequence_pad(x, filler, 2), SEQUENCES, FILLER),
    "pad value must be": (L.sequence_pad, SEQUENCES, constant(floats(1, 2, 3))),
    "length of sequence 1 is 4": (L.sequence_unpad, rand(2, 3), ints(3, 4)),
    "sequence 0 has 6 values": (lambda x: L.sequence_reshape(x, 4), SEQUENCES),
    "must be one number": (L.sequence_softmax, SEQUENCES),
    "index 2 is out of range": (L.sequence_scatter, rand(1, 2), ragged(ints([2]), [1]), ragged(rand(1, 1), [1])),
    "stride must be 1": (lambda x: L.sequence_conv(x, 2, filter_stride=2), SEQUENCES),
    "rise from 0 to the 6 rows": (L.lod_reset, X, offsets(2, 4)),
    "6 rows, but Y's LoD ends at 5": (L.lod_reset, X, guide(5, [5])),
    "must hold integer offsets": (L.lod_reset, X, X),
    "needs as many sequences, not 2": (lambda x: L.lod_append(x, [0, 2, 6]), SEQUENCES),
    "does not fit in padded images": (lambda x: L.im2sequence(x, 4), rand(1, 1, 3, 3)),
    "3 times as wide": (lambda x: L.gru_unit(x, x, 6)[0], X),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_its_cause_and_line(name, mode):
    with pytest.raises(OarlockError, match=name.partition("/")[0]) as caught:
        run(*MISTAKES[name])
    assert ".py" in str(caught.value)
