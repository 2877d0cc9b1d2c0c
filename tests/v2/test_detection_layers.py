"""SSD's layers, against loops over single boxes."""

import math

import numpy as np
import pytest
from v2.checks import Case, dense, numbers
from v2.windows import flat

from oarlock.errors import ArgumentError, OarlockError, UnsupportedError
from oarlock.paddle import v2 as paddle

L, A = paddle.layer, paddle.activation
VARIANCES, CLASSES, EXTENTS = [0.1, 0.1, 0.2, 0.3], 3, [(2, 3), (1, 1)]
TRUTHS = [
    [[1, 0.1, 0.1, 0.5, 0.6, 0], [2, 0.12, 0.1, 0.5, 0.55, 1], [1, 0.8, 0.8, 0.9, 0.95, 0]],
    [],
    [[2, 0.3, 0.2, 0.75, 0.8, 0]],
]
SHIFTS = [numbers(3, 4 * 4, *each) for each in EXTENTS]
SCORES = [numbers(3, 4 * CLASSES, *each, low=-3, high=3) for each in EXTENTS]


def priors_of(rows, columns):
    sizes = [(4, 4), (6, 6), (4 * math.sqrt(2), 4 / math.sqrt(2)), (4 / math.sqrt(2), 4 * math.sqrt(2))]
    centres = [np.array([(j + 0.5) / columns, (i + 0.5) / rows]) for i, j in np.ndindex(rows, columns)]
    halves = np.array(sizes) / [12, 8] / 2
    return np.array([[*(at - half).clip(0), *(at + half).clip(max=1)] for at in centres for half in halves])


PRIORS = np.concatenate([priors_of(*each) for each in EXTENTS])


def heads():
    """The layers that both the loss and the output take, and their columns."""
    columns = {"image": numbers(3, 96)}

    def fed(name, x):
        columns[name] = flat(x)
        return dense(name, x[0].size, height=x.shape[2], width=x.shape[3])

    image = dense("image", 96, height=8, width=12)
    shifts, scores = ([fed(f"{name}{at}", x) for at, x in enumerate(xs)] for name, xs in (("l", SHIFTS), ("c", SCORES)))
    priors = L.concat([L.priorbox(each, image, [2.0], VARIANCES, [4], [9]) for each in shifts])
    return (shifts, scores, priors), columns


def by_prior(maps, width):
    return np.concatenate([each.transpose(0, 2, 3, 1).reshape(3, -1, width) for each in maps], 1).astype(float)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def test_priorbox():
    (*_, priors), columns = heads()
    expected = np.hstack([PRIORS, np.tile(VARIANCES, (len(PRIORS), 1))]).reshape(1, -1)
    assert priors.size == expected.size
    Case(priors, **columns).check(expected, gradients=False)


def loss_of(shifts, scores, overlap_threshold=0.5, neg_pos_ratio=3, neg_overlap=0.5, background_id=0):
    total = count = 0
    for truth, moves, chances in zip(map(np.array, TRUTHS), by_prior(shifts, 4), softmax(by_prior(scores, CLASSES))):
        table = {(p, t): overlap(prior, box[1:5]) for p, prior in enumerate(PRIORS) for t, box in enumerate(truth)}
        pairs, matches = sorted(table, key=table.get, reverse=True), {}
        for p, t in pairs:
            if table[p, t] > 0 and p not in matches and t not in matches.values():
                matches[p] = t
        for p, t in pairs:
            if table[p, t] >= overlap_threshold:
                matches.setdefault(p, t)
        for p, t in matches.items():
            (low, high), (start, end) = truth[t, 1:5].reshape(2, 2), PRIORS[p].reshape(2, 2)
            wanted = [*(low + high - start - end) / 2 / (end - start), *np.log((high - low) / (end - start))]
            gap = np.abs(moves[p] - np.divide(wanted, VARIANCES))
            total += np.where(gap < 1, gap**2 / 2, gap - 0.5).sum() - np.log(chances[p, int(truth[t, 0])])
        free = set(range(len(PRIORS))) - set(matches) - {p for p, t in pairs if table[p, t] >= neg_overlap}
        hardest = sorted(free, key=lambda p: -np.delete(chances[p], background_id).max())
        total -= sum(np.log(chances[p, background_id]) for p in hardest[: int(neg_pos_ratio * len(matches))])
        count += len(matches)
    return total / count


@pytest.mark.parametrize(
    "options", [{}, {"overlap_threshold": 0.3, "neg_pos_ratio": 1.5, "neg_overlap": 0.1, "background_id": 2}]
)
def test_multibox_loss(options):
    layers, columns = heads()
    case = Case(L.multibox_loss(*layers, dense("truth", 6, 1), CLASSES, **options), truth=TRUTHS, **columns)
    case.check(np.full((3, 1), loss_of(SHIFTS, SCORES, **options)), gradients=False)

    gradients, maps = case.input_gradients(), SHIFTS + SCORES
    steps = [np.random.default_rng(0).normal(size=each.shape) * 1e-6 for each in maps]
    ends = [[x + sign * step for x, step in zip(maps, steps)] for sign in (1, -1)]
    above, below = (loss_of(each[:2], each[2:], **options) for each in ends)
    exact = sum((gradients[name] * flat(step)).sum() for name, step in zip(("l0", "l1", "c0", "c1"), steps))
    assert exact == pytest.approx((above - below) / 2, rel=1e-4)


def test_a_batch_without_boxes_costs_nothing_and_a_bad_class_is_named():
    layers, columns = heads()
    cost = L.multibox_loss(*layers, dense("truth", 6, 1), CLASSES)
    assert Case(cost, truth=[[]] * 3, **columns).result(training=True).tolist() == [[0]] * 3
    with pytest.raises(OarlockError, match="a class must be from 0 to 2"):
        Case(cost, truth=[[[3, 0, 0, 1, 1, 0]]] * 3, **columns).run()


def detections(nms_threshold=0.45, nms_top_k=400, keep_top_k=200, confidence_threshold=0.01, background_id=0):
    rows, sizes = [], PRIORS[:, 2:] - PRIORS[:, :2]
    for image, (moves, chances) in enumerate(zip(by_prior(SHIFTS, 4) * VARIANCES, softmax(by_prior(SCORES, CLASSES)))):
        centres, halves = PRIORS[:, :2] + (0.5 + moves[:, :2]) * sizes, np.exp(moves[:, 2:]) * sizes / 2
        boxes, found = np.hstack([centres - halves, centres + halves]), []
        for label in set(range(CLASSES)) - {background_id}:
            kept = []
            for p in np.argsort(-chances[:, label])[:nms_top_k]:
                alone = all(overlap(boxes[p], boxes[other]) <= nms_threshold for other in kept)
                kept += [p] if alone and chances[p, label] > confidence_threshold else []
            found += [[image, label, chances[p, label], *boxes[p].clip(0, 1)] for p in kept]
        rows += sorted(sorted(found, key=lambda row: -row[2])[:keep_top_k], key=lambda row: row[1])
    return np.reshape(rows, (-1, 7))


@pytest.mark.parametrize(
    "options",
    [{}, {"nms_threshold": 0.1, "nms_top_k": 6, "background_id": 1}, {"keep_top_k": 5}, {"confidence_threshold": 1.0}],
)
def test_detection_output(options):
    layers, columns = heads()
    Case(L.detection_output(*layers, CLASSES, **options), **columns).check(detections(**options), gradients=False)


def test_a_detector_learns_its_boxes():
    image, truth = dense("image", 64, height=8, width=8), dense("truth", 6, 1)
    features = L.img_conv(image, 4, 8, stride=4)
    shifts, scores = (L.img_conv(features, 1, count, act=A.Linear()) for count in (4, 2))
    layers = shifts, scores, L.priorbox(features, image, [], VARIANCES, [4])
    cost, found = L.multibox_loss(*layers, truth, 2), L.detection_output(*layers, 2)
    paddle.evaluator.detection_map(found, truth, name="map")
    batch = []
    for i, j in np.ndindex(2, 2):
        pixels = np.zeros((8, 8))
        pixels[4 * i : 4 * i + 3, 4 * j : 4 * j + 3] = 1
        batch.append((pixels.ravel(), [[1, j / 2, i / 2, j / 2 + 3 / 8, i / 2 + 3 / 8, 0]]))
    optimizer = paddle.optimizer.Adam(learning_rate=0.05)
    trainer = paddle.trainer.SGD(cost, paddle.parameters.create(cost), optimizer, extra_layers=[found])
    before = trainer.test(lambda: iter([batch]))
    trainer.train(lambda: iter([batch]), num_passes=40)
    after = trainer.test(lambda: iter([batch]))
    assert after.cost < before.cost / 10
    assert after.metrics == {"map": pytest.approx(100)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (6 * 1 + 5 * 2 / 3) / 11 / 2),
        ({"ap_type": "Integral", "background_id": 2}, (1 + 2 / 3) / 2),
        ({"ap_type": "Integral", "evaluate_difficult": True}, (1 + 1 + 3 / 4) / 3 / 2),
        ({"ap_type": "Integral", "overlap_threshold": 0.9}, 1 / 2 / 2),
    ],
)
def test_detection_map(options, expected):
    """By score: a hit, a difficult box, a repeat of the first, and a loose hit. Class 2 is never detected."""
    a, b, loose = [0, 0, 0.4, 0.4], [0.5, 0.5, 1, 1], [0.5, 0.5, 1, 0.9]
    first = [[0, 1, 0.9, *a], [0, 1, 0.8, *b], [0, 1, 0.7, *a]], [[1, *a, 0], [1, *b, 1], [2, *a, 0]]
    second = [[0, 1, 0.6, *loose]], [[1, *b, 0]]
    found, truth = dense("found", 7, 1), dense("truth", 6, 1)
    paddle.evaluator.detection_map(found, truth, **options)
    cost = L.square_error_cost(L.fc(L.pooling(found), 6), L.pooling(truth))
    trainer = paddle.trainer.SGD(cost, paddle.parameters.create(cost), paddle.optimizer.Momentum())
    metrics = trainer.test(lambda: iter([[first], [second]])).metrics
    assert metrics == {"__detection_map_evaluator_0__": pytest.approx(100 * expected)}


def test_bad_arguments():
    (shifts, scores, priors), columns = heads()
    with pytest.raises(ArgumentError, match="must pair up"):
        L.detection_output(shifts, scores[0], priors, CLASSES)
    with pytest.raises(ArgumentError, match="background_id must be from 0 to 2"):
        L.detection_output(shifts, scores, priors, CLASSES, background_id=3)
    with pytest.raises(UnsupportedError, match="repeats a ratio"):
        L.priorbox(shifts[0], shifts[0], [2, 0.5], VARIANCES, [4])
    cost = L.multibox_loss(shifts[0], scores[0], priors, dense("truth", 6, 1), CLASSES)
    with pytest.raises(OarlockError, match="28 priors, but 24 locations"):
        Case(cost, truth=TRUTHS, **columns).run()
