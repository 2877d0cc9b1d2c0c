"""CRFs, CTC and the sampled losses, where a recording cannot serve: enumeration, extremes, chance and mistakes."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded.harness import Sample, ids, ints, ragged, rand, stored

from oarlock import errors
from oarlock.paddle import fluid

L = fluid.layers


def run(build, *feeds, parameters=(), gradients=()):
    sample = Sample(build, *feeds)
    with sample.built() as outputs:
        executor = fluid.Executor(fluid.CPUPlace())
        executor.run(fluid.default_startup_program())
        for name, value in dict(parameters).items():
            stored(name).set(value, fluid.CPUPlace())
        if gradients:
            fluid.backward.append_backward(L.reduce_sum(outputs[0]))
        fetches = [*outputs, *(f"{name}@GRAD" for name in gradients)]
        return list(map(np.array, executor.run(feed=sample.feed(), fetch_list=fetches, return_numpy=False)))


def tokens(*sequences):
    return ragged(ints(*itertools.chain(*sequences)).reshape(-1, 1), list(map(len, sequences)))


def tagger(scores, tags, length=None):
    return L.linear_chain_crf(scores, tags, "moves", length), L.crf_decoding(scores, "moves", length=length)


@pytest.mark.parametrize(("tags", "emitting", "moving"), [(1, 1, 1), (3, 1, 1), (3, 1000, 1), (3, 150, 150)])
def test_crf_against_every_path(tags, emitting, moving):
    """Paddle overflows on the last of these."""
    scores, moves, label = rand(5, tags) * emitting, rand(tags + 2, tags) * moving, ids(5, 1, below=tags)
    x, w = scores.astype(float), moves.astype(float)
    totals = {
        path: w[0, path[0]] + w[1, path[-1]] + x[range(5), path].sum() + w[2:][path[:-1], path[1:]].sum()
        for path in itertools.product(range(tags), repeat=5)
    }
    log_total, expected = np.logaddexp.reduce(list(totals.values())), -np.eye(tags)[label[:, 0]]
    for path, total in totals.items():
        expected[range(5), path] += np.exp(total - log_total)

    feeds = ragged(scores, [5]), ragged(label, [5])
    cost, best, gradient = run(tagger, *feeds, parameters={"moves": moves}, gradients=["in0"])
    assert cost.item() == pytest.approx(log_total - totals[tuple(label[:, 0])], rel=1e-5, abs=1e-6)
    assert tuple(best[:, 0]) == max(totals, key=totals.get)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_ctc_against_every_alignment():
    logits, label = rand(5, 3).astype(float) * 2, (2, 2, 1)
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    total = sum(
        chances[range(5), path].prod()
        for path in itertools.product(range(3), repeat=5)
        if tuple(token for token, _ in itertools.groupby(path) if token) == label
    )
    assert run(L.warpctc, ragged(logits, [5]), tokens(label))[0].item() == pytest.approx(-np.log(total))


def test_an_empty_sequence_has_no_ctc_loss_and_leaves_the_others_alone():
    """Paddle corrupts its memory on this."""
    logits, loss = rand(7, 3), functools.partial(L.warpctc, norm_by_times=True)
    plain = run(loss, ragged(logits, [4, 3]), tokens([1, 2], [1]), gradients=["in0"])
    gappy = run(loss, ragged(logits, [0, 4, 0, 3]), tokens([], [1, 2], [2], [1]), gradients=["in0"])
    assert gappy[0][:, 0].tolist() == [0, plain[0][0, 0], 0, plain[0][1, 0]]
    np.testing.assert_array_equal(gappy[1], plain[1])


def test_a_batch_of_empty_sequences():
    scores, none = ragged(rand(0, 3), [0, 0]), tokens([], [])
    cost, path, d_scores, d_moves = run(tagger, scores, none, gradients=["in0", "moves"])
    assert (cost.tolist(), path.shape, d_scores.shape, d_moves.any()) == ([[0], [0]], (0, 1), (0, 3), False)
    loss, d_scores = run(L.warpctc, scores, none, gradients=["in0"])
    assert (loss.tolist(), d_scores.shape) == ([[0], [0]], (0, 3))
    assert not np.any(run(lambda a, b: L.chunk_eval(a, b, "IOB", 2), none, none))
    assert run(lambda x: L.ctc_greedy_decoder(x, 0), scores)[0].tolist() == [[-1]]


@functools.cache
def levenshtein(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1, levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


WORDS = st.lists(st.integers(0, 2), max_size=7).map(tuple)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6))
def test_edit_distance_against_its_definition(pairs):
    distances, count = run(lambda a, b: L.edit_distance(a, b, False), *(tokens(*side) for side in zip(*pairs)))
    assert (distances[:, 0].tolist(), count.item()) == ([levenshtein(*pair) for pair in pairs], len(pairs))


@pytest.mark.parametrize(
    ("sampler", "chances"),
    [
        ("uniform", [0.2] * 5),
        ("log_uniform", np.log([2, 3 / 2, 4 / 3, 5 / 4, 6 / 5]) / np.log(6)),
        ("custom_dist", [0.05, 0.5, 0, 0.3, 0.15]),
        ("custom_dist", [1 / 49] * 49),  # each times 49 rounds to just under 1
    ],
)
def test_unseeded_samplers_follow_their_distributions(sampler, chances):
    def draws(x, label):
        L.nce(x, label, len(chances), num_neg_samples=50_000, sampler=sampler, custom_dist=chances)
        return x.block.var("nce_0.tmp_2")

    first, second = (run(draws, rand(2, 1), ints([0], [1]))[0][:, 1:] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_allclose(np.bincount(first.flat, minlength=len(chances)) / first.size, chances, atol=0.015)


SCORES, ROWS, PADDED = ragged(rand(3, 2), [2, 1]), rand(2, 3), rand(2, 3, 2)
TAGS = tokens([0, 1], [1])


@pytest.mark.parametrize(
    ("build", "feeds", "cause"),
    [
        (tagger, (SCORES.array, TAGS.array), "the input has no LoD"),
        (tagger, (SCORES, tokens([0], [1, 1])), "sequence 0 has 2 rows in the input, but 1 in the label"),
        (tagger, (SCORES, tokens([0, 1, 1])), "the input has 2 sequences, but the label has 1"),
        (tagger, (SCORES, tokens([0, 1], [])), r"one label for each of \[3\] steps"),
        (tagger, (SCORES, tokens([0, 2], [1])), "label 2 is out of range; expected 0 to 1"),
        (tagger, (SCORES, tokens([0, -1], [1])), "label -1 is out of range"),
        (tagger, (PADDED, ids(2, 3, below=2), ints(3, 4)), "length 4 is out of range"),
        (tagger, (PADDED, ids(2, 3, below=2), ints(3)), "there are 1 lengths"),
        (lambda x: L.crf_decoding(x, fluid.ParamAttr()), (SCORES,), "needs a param_attr that names"),
        (lambda a, b: L.chunk_eval(a, b, "BIO", 1), (TAGS, TAGS), "chunk_scheme must be one of IOB, IOE"),
        (lambda a, b: L.chunk_eval(a, b, "IOB", 1), (TAGS, tokens([0, 3], [1])), "tag 3 is out of range"),
        (L.warpctc, (SCORES.array, TAGS), "the input has no LoD"),
        (L.warpctc, (SCORES, TAGS.array), "the label has no LoD"),
        (L.warpctc, (SCORES, tokens([1])), "the input has 2 sequences, but the label has 1"),
        (L.warpctc, (SCORES, tokens([1], [2])), "label 2 is out of range"),
        (lambda a, b: L.warpctc(a, b, 2), (SCORES, TAGS), "blank 2 is out of range"),
        (lambda a, b, c: L.warpctc(a, b, input_length=c), (PADDED, TAGS, ints(1)), "both the input and the label"),
        (L.edit_distance, (TAGS, tokens([1], [])), "label 1 is empty"),
        (lambda a, b: L.edit_distance(a, a, True, [0], b, b), (TAGS.array, ints(1)), "ignored_tokens only for"),
        (lambda a, b: L.nce(a, b, 4), (ROWS, ints([1], [4])), "label 4 is out of range"),
        (lambda a, b: L.nce(a, b, 4), (ROWS, ints([1])), "the input has 2 rows, but label has 1"),
        (lambda a, b: L.nce(a, b, 4, sampler="custom_dist"), (ROWS, ints([1], [0])), "each of the 4 classes"),
        (lambda a, b: L.hsigmoid(a, b, 4), (ROWS, ints([1], [4])), "label 4 is out of range"),
        (lambda a, b: L.hsigmoid(a, b, 4, path_table=b), (ROWS, ints([1], [0])), "together or not at all"),
        (
            lambda a, b: L.hsigmoid(a, b, 4, path_table=b, path_code=b, is_custom=True),
            (ROWS, ints([1], [4])),
            "node 4 is out of range",
        ),
    ],
)
def test_mistakes(build, feeds, cause):
    with pytest.raises(errors.OarlockError, match=cause) as caught:
        run(build, *feeds)
    assert "tests" in Path(caught.value.site.file).parts


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: fluid.metrics.Accuracy().eval(), "Accuracy has no data"),
        (lambda: fluid.metrics.Accuracy().update(0.5, -1), "must not be negative"),
        (lambda: fluid.metrics.Precision().update([1], ints(1)), "preds must be a NumPy array"),
        (lambda: fluid.metrics.Recall().update(rand(2), ints(1)), "2 predictions, but 1 labels"),
        (lambda: fluid.metrics.Auc().update(rand(1, 2) - 2, ints(1)), "must be probabilities"),
        (lambda: fluid.average.WeightedAverage().add(1, rand(2)), "weight must be one number"),
    ],
)
def test_mistakes_with_metrics(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()
