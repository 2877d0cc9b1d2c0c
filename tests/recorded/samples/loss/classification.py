import functools

import numpy as np

from recorded.harness import Feed, Sample, constant, fixed, floats, fluid, ids, ints, positive, probabilities, rand
from recorded.samples._operators import L, appending, sample_of_2_4

LABELS = ints([2], [0], [3], [2])
CHANCES, LOGITS, SOFT = probabilities(4, 4), rand(4, 4) * 3, constant(probabilities(4, 4)[::-1].copy())
TARGETS = constant(floats([1, 0, -100], [0.3, 1, 0]))
SIGNS = constant(floats([1], [-1], [1], [-1]))
plain_loss = functools.partial(
    appending, "softmax_with_cross_entropy", "Logits Label", ["Loss", "Softmax"], use_softmax=False
)
D = fluid.dygraph
OPEN_CHANCES = rand(3, 4, low=0.1, high=0.9)
TRUTHS = constant(rand(3, 4, low=0.0))


def counted_accuracy(x, label):
    correct, total = L.create_tensor("int32"), L.create_tensor("int32")
    return L.accuracy(x, label, 2, correct, total), correct, total


def nll_loss(*shape, weighted=False, **options):
    def build(x, label, weight):
        return D.NLLLoss(weight if weighted else None, **options)(x, label)

    weight = fixed(positive(shape[1]))
    weight.constant = True
    return Sample(build, fixed(rand(*shape)), fixed(ids(shape[0], *shape[2:], below=shape[1])), weight)


SAMPLES = {
    "cross_entropy": Sample(L.cross_entropy, Feed(CHANCES, lengths=[[1, 3]]), LABELS),
    "cross_entropy of flat labels": Sample(L.cross_entropy, CHANCES, LABELS[:, 0]),
    "cross_entropy batched": Sample(L.cross_entropy, probabilities(2, 3, 4), ids(2, 3, 1, below=4)),
    "cross_entropy ignoring": Sample(lambda x, y: L.cross_entropy(x, y, ignore_index=2), CHANCES, LABELS),
    "cross_entropy ignoring by default": Sample(L.cross_entropy, CHANCES, ints([1], [-100], [0], [3])),
    "cross_entropy of 0": Sample(L.cross_entropy, floats([0, 1], [0, 1]), ints([0], [1]), grad=False),
    "cross_entropy soft": Sample(lambda x, y: L.cross_entropy(x, y, soft_label=True), CHANCES, SOFT),
    "softmax then cross_entropy": Sample(lambda x, y: L.cross_entropy(L.softmax(x), y, ignore_index=3), LOGITS, LABELS),
    "softmax then cross_entropy, extreme": Sample(
        lambda x, y: L.cross_entropy(L.softmax(x), y), floats([0, 200, 199]), ints([0]), smooth=False
    ),
    "softmax_with_cross_entropy": Sample(L.softmax_with_cross_entropy, LOGITS, LABELS),
    "softmax_with_cross_entropy ignoring": Sample(
        lambda x, y: L.softmax_with_cross_entropy(x, y, ignore_index=2), LOGITS, LABELS, grad=False, smooth=True
    ),
    "softmax_with_cross_entropy soft": Sample(lambda x, y: L.softmax_with_cross_entropy(x, y, True), LOGITS, SOFT),
    "softmax_with_cross_entropy axis": Sample(
        lambda x, y: L.softmax_with_cross_entropy(x, y, axis=1), rand(2, 3, 4), ids(2, 1, 4, below=3)
    ),
    "softmax_with_cross_entropy with softmax": Sample(
        lambda x, y: L.softmax_with_cross_entropy(x, y, return_softmax=True), LOGITS, LABELS, grad=False, smooth=True
    ),
    "softmax_with_cross_entropy soft, not normalized": Sample(
        lambda x, y: L.softmax_with_cross_entropy(x, y * 0.5, True, return_softmax=True),
        LOGITS,
        SOFT,
        grad=False,
        smooth=True,
    ),
    "softmax_with_cross_entropy extreme": Sample(
        L.softmax_with_cross_entropy, floats([0, 100], [0, 50]), ints([0], [0]), smooth=False
    ),
    "sigmoid_cross_entropy": Sample(L.sigmoid_cross_entropy_with_logits, rand(2, 3) * 5, TARGETS),
    "sigmoid_cross_entropy at 0": Sample(
        L.sigmoid_cross_entropy_with_logits, floats([0, 0, 0], [-90, 90, 90]), TARGETS, smooth=False
    ),
    "sigmoid_cross_entropy normalized": Sample(
        lambda x, y: L.sigmoid_cross_entropy_with_logits(x, y, 1, normalize=True), rand(2, 3), TARGETS
    ),
    "square_error_cost": Sample(L.square_error_cost, rand(3, 2), positive(3, 2)),
    "mse_loss": Sample(L.mse_loss, rand(3, 2), positive(3, 2)),
    "smooth_l1": Sample(L.smooth_l1, rand(3, 4) * 2, rand(3, 4, salt=1)),
    "smooth_l1 weighted": Sample(
        lambda *given: L.smooth_l1(*given, sigma=2.0),
        rand(3, 4),
        rand(3, 4, salt=1),
        constant(positive(3, 4)),
        constant(positive(3, 4, salt=1)),
    ),
    "huber_loss": Sample(lambda x, y: L.huber_loss(x, y, 0.7), rand(6, 1), rand(6, 1, salt=1)),
    "log_loss": Sample(lambda x, y: L.log_loss(x, y, 0.01), positive(4, 1) / 2.1, constant(floats([0], [1], [1], [0]))),
    **{
        f"kldiv_loss {how}": Sample(
            lambda x, y, how=how: L.kldiv_loss(x, y, how), rand(2, 3), constant(floats([0.5, 0, 0.5], [0.1, 0.2, 0.7]))
        )
        for how in ("none", "mean", "sum", "batchmean")
    },
    "rank_loss": Sample(L.rank_loss, constant(floats([1], [0], [0.5])), rand(3, 1), positive(3, 1)),
    "margin_rank_loss": Sample(
        lambda *given: L.margin_rank_loss(*given, margin=0.3), SIGNS, rand(4, 1), rand(4, 1, salt=1)
    ),
    "dice_loss": Sample(L.dice_loss, CHANCES, LABELS),
    "label_smooth": Sample(lambda x: L.label_smooth(x, epsilon=0.2), np.eye(3, dtype="float32"), grad=False),
    "label_smooth with a prior": Sample(
        L.label_smooth, np.eye(3, dtype="float32"), fixed(probabilities(1, 3)), grad=False
    ),
    "accuracy": Sample(L.accuracy, LOGITS, LABELS, grad=False),
    "accuracy at ties": Sample(L.accuracy, np.ones((4, 4), "float32"), LABELS, grad=False),
    "accuracy of the top 2": Sample(counted_accuracy, LOGITS, LABELS, grad=False),
    "loss_of_probabilities": sample_of_2_4(plain_loss(), probabilities(3, 4), ids(3, 1, below=4)),
    "soft_loss_of_probabilities": sample_of_2_4(
        plain_loss(soft_label=True), probabilities(3, 4), constant(probabilities(3, 4)[::-1].copy())
    ),
    "bce_loss": Sample(lambda x, y: D.BCELoss()(x, y), OPEN_CHANCES, TRUTHS),
    "bce_loss weighted": Sample(lambda x, y, w: D.BCELoss(w, "none")(x, y), OPEN_CHANCES, TRUTHS, fixed(positive(4))),
    "bce_loss at the ends": Sample(
        lambda x, y: D.BCELoss(reduction="none")(x, y), floats(0, 0, 1, 1), constant(floats(0, 1, 0, 1)), smooth=False
    ),
    "nll_loss": nll_loss(5, 3),
    "nll_loss weighted": nll_loss(5, 3, weighted=True, ignore_index=1),
    "nll_loss summed": nll_loss(2, 3, 2, 2, weighted=True, reduction="sum"),
    "nll_loss of each": nll_loss(2, 3, 4, weighted=True, reduction="none", ignore_index=2),
    "nll_loss with all ignored": Sample(lambda x, y: D.NLLLoss(ignore_index=0)(x, y), rand(2, 3), np.zeros(2, "int64")),
}
